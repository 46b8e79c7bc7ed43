#include "ops/tape.hpp"

#include "core/machine.hpp"
#include "ops/loop.hpp"

namespace cotan::detail {
namespace {

using loops::Bits;
using loops::CallFrame;
using loops::Value;

// A handle points to a tape's elements, and this stands just before them.
struct alignas(64) Header {
  std::size_t size, slot;
  DType dtype;
};

Header& header_of(Bits tape) { return loops::unpack<Header*>(tape)[-1]; }

Bits place(CallFrame& frame, const Header& header) {
  const std::size_t room =
      tape_byte_limit() - std::min<std::size_t>(frame.tape_bytes, tape_byte_limit());
  if (header.size > room / itemsize(header.dtype))
    fail("out of memory: the tapes of a loop's gradient have outgrown {} bytes. {}",
         tape_byte_limit().load(), tape_advice);
  Buffer& block = frame.tapes[header.slot] =
      Buffer(sizeof(Header) + header.size * itemsize(header.dtype));
  frame.tape_bytes += block.capacity();
  return loops::pack(new (block.data()) Header(header) + 1);
}

Bits new_tape(CallFrame& frame, DType dtype, std::size_t size) {
  frame.tapes.emplace_back();
  return place(frame, {size, frame.tapes.size() - 1, dtype});
}

Bits sum_of(CallFrame& frame, Bits a, Bits b) {
  if (a == 0 || b == 0) return a | b;
  const Header header = header_of(a);
  const Bits sum = new_tape(frame, header.dtype, header.size);
  const auto fill = [&]<class T>(T, auto add) {
    for (std::size_t i = 0; i < header.size; ++i)
      loops::unpack<T*>(sum)[i] = add(loops::unpack<T*>(a)[i], loops::unpack<T*>(b)[i]);
  };
  if (header.dtype == f32)
    fill(float{}, std::plus());
  else if (header.dtype == f64)
    fill(double{}, std::plus());
  else
    fill(Bits{}, [&](Bits x, Bits y) { return sum_of(frame, x, y); });
  return sum;
}

const Primitive add_tapes_p{
    .name = "add_tapes",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp = [](const Tangents& op) { return add_tangents(op.tangents[0], op.tangents[1]); },
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          op.add(0, op.cotangent());
          op.add(1, op.cotangent());
        },
    .batch = [](const Batching& op) { return add_tapes(op.spread(0), op.spread(1)); },
    .lowering = {.host_call = [](const Params&, std::span<const Spec> operands,
                                 std::span<const Spec>, Location) -> HostFunction {
      return [count = operands[0].shape.count().value()](CallFrame& frame,
                                                         std::span<void* const> buffers) {
        const auto handles = [&](std::size_t i) { return static_cast<Bits*>(buffers[i]); };
        for (std::int64_t i = 0; i < count; ++i)
          handles(2)[i] = sum_of(frame, handles(0)[i], handles(1)[i]);
      };
    }},
};

}  // namespace

const std::string_view tape_advice =
    "Give the loop the option checkpoint, or bound it with max_steps";

std::atomic<std::size_t>& tape_byte_limit() {
  static std::atomic<std::size_t> limit = usable_memory() / 2;
  return limit;
}

Array add_tapes(const Array& a, const Array& b) { return bind_one(add_tapes_p, {a, b}); }

Array sum_tapes(const Array& handles, const Ints& axes) {
  Array total = handles;
  for (std::size_t i = axes.size(); i-- > 0;) {
    const Shape& shape = shape_of(total);
    const Loop loop{.form = {.length = shape[axes[i]]},
                    .carries = {zeros_of({tape_dtype, reduced_shape(shape, {axes[i]}, false)})},
                    .sequences = {moveaxis(total, axes[i], 0)}};
    total =
        bind_loop(loop, [](const Array&, std::span<const Array> sum, std::span<const Array> next) {
          return Arrays{add_tapes(sum[0], next[0])};
        }).carries[0];
  }
  return total;
}

namespace tapes {

Value create(loops::Builder& out, DType dtype, Value size) {
  const auto run = [dtype](CallFrame& frame, const Bits* in) {
    return new_tape(frame, dtype, in[0]);
  };
  return out.call({"create_tape", run}, tape_dtype, {&size, 1});
}

Value resize(Value tape, Value size) {
  const auto run = [](CallFrame& frame, const Bits* in) {
    Header header = header_of(in[0]);
    if (in[1] <= header.size) return header_of(in[0]).size = in[1], in[0];
    const std::size_t kept = std::exchange(header.size, in[1]) * itemsize(header.dtype);
    const Buffer old = std::move(frame.tapes[header.slot]);
    const Bits larger = place(frame, header);
    std::memcpy(loops::unpack<void*>(larger), loops::unpack<void*>(in[0]), kept);
    frame.tape_bytes -= old.capacity();
    return larger;
  };
  return tape.builder->call({"resize_tape", run}, tape_dtype, loops::Values{tape, size});
}

Value readable(Value tape, DType dtype, Value size) {
  const auto run = [dtype](CallFrame& frame, const Bits* in) {
    if (in[0] != 0) return in[0];
    const Bits zeros = new_tape(frame, dtype, in[1]);
    std::memset(loops::unpack<void*>(zeros), 0, in[1] * itemsize(dtype));
    return zeros;
  };
  return tape.builder->call({"open_tape", run}, tape_dtype, loops::Values{tape, size});
}

Value mark(loops::Builder& out) {
  return out.call(
      {"mark_tapes", [](CallFrame& frame, const Bits*) { return Bits{frame.tapes.size()}; }}, i64,
      {});
}

void release(Value mark) {
  const auto run = [](CallFrame& frame, const Bits* in) {
    for (; frame.tapes.size() > in[0]; frame.tapes.pop_back())
      frame.tape_bytes -= frame.tapes.back().capacity();
    return Bits{0};
  };
  mark.builder->call({"release_tapes", run}, i64, {&mark, 1});
}

}  // namespace tapes
}  // namespace cotan::detail
