#include "ops/tape.hpp"

#include "core/gpu.hpp"
#include "core/machine.hpp"
#include "core/per_thread.hpp"
#include "ops/loop.hpp"

#include <algorithm>
#include <bit>

namespace cotan::detail {
namespace {

using loops::Bits;
using loops::Callee;
using loops::CallFrame;
using loops::unpack;
using loops::Value;
using tapes::Header;

// Keeps the elements aligned to a cache line.
constexpr std::size_t header_room = 64;

std::size_t byte_limit(const CallFrame& frame) {
  const std::size_t limit = tape_byte_limit();
  return frame.gpu != nullptr ? std::min(limit, frame.gpu->traits().memory / 2) : limit;
}

Header header_of(const CallFrame& frame, Bits tape) {
  Header header{};
  read_bytes(frame.gpu, &header, unpack<Header*>(tape) - 1, sizeof header);
  return header;
}

Bits with_header(const CallFrame& frame, Bits tape, const Header& header) {
  write_bytes(frame.gpu, unpack<Header*>(tape) - 1, &header, sizeof header);
  return tape;
}

// Spare blocks are powers of two, in order of size.
Buffer take_block(CallFrame& frame, std::size_t bytes) {
  if (frame.spare_tapes == nullptr) return Buffer(bytes, frame.gpu);
  std::vector<Buffer>& spare = *frame.spare_tapes;
  const std::size_t size = std::bit_ceil(bytes);
  const auto after = std::ranges::upper_bound(spare, size, {}, &Buffer::capacity);
  if (after == spare.begin() || after[-1].capacity() != size) return Buffer(size);
  Buffer block = std::move(after[-1]);
  spare.erase(after - 1);
  return block;
}

void free_block(CallFrame& frame, Buffer block) {
  frame.tape_bytes -= block.capacity();
  if (std::vector<Buffer>* spare = frame.spare_tapes; spare != nullptr && block.data() != nullptr)
    spare->insert(std::ranges::upper_bound(*spare, block.capacity(), {}, &Buffer::capacity),
                  std::move(block));
}

struct KeptTapes {
  std::vector<Buffer> list, spare;
};

Bits place(CallFrame& frame, const Header& header) {
  if (header.size > tapes::room_left(frame) / header.element_bytes) tapes::fail_on_size(frame);
  Buffer& block = frame.tapes[header.slot] =
      take_block(frame, header_room + header.size * header.element_bytes);
  frame.tape_bytes += block.capacity();
  return with_header(frame, loops::pack(block.data() + header_room), header);
}

Bits new_tape(CallFrame& frame, DType dtype, std::size_t size) {
  frame.tapes.emplace_back();
  return place(frame, {size, static_cast<std::uint8_t>(itemsize(dtype)), dtype,
                       static_cast<std::uint32_t>(frame.tapes.size() - 1)});
}

void add_floats(Gpu* gpu, const Header& header, Bits a, Bits b, Bits sum) {
  const auto add = [&]<class T>(T) {
    for (std::size_t i = 0; i < header.size; ++i)
      unpack<T*>(sum)[i] = unpack<T*>(a)[i] + unpack<T*>(b)[i];
  };
  if (gpu == nullptr && !is_half(header.dtype))
    return header.dtype == f32 ? add(float{}) : add(double{});

  Array terms[2];
  for (std::size_t i = 0; i < 2; ++i) {
    terms[i] = ArrayAccess::adopt(new ArrayNode({header.dtype, {header.size}}));
    node_of(terms[i]).data = unpack<std::byte*>(i == 0 ? a : b);
    node_of(terms[i]).gpu = gpu;
  }
  for (Array& term : terms) term = cast_now(term, computed_in(header.dtype));
  const Array total = cast_now(evaluate_now({add_p, terms, no_params})[0], header.dtype);
  copy_bytes(gpu, unpack<void*>(sum), node_of(total).data, byte_size(spec_of(total)));
}

Bits sum_of(CallFrame& frame, Bits a, Bits b) {
  if (a == 0 || b == 0) return a | b;
  const Header header = header_of(frame, a);
  const Bits sum = new_tape(frame, header.dtype, header.size);
  if (header.dtype != tape_dtype) return add_floats(frame.gpu, header, a, b, sum), sum;

  const auto handle = [&](Bits tape, std::size_t i) {
    Bits inner = 0;
    read_bytes(frame.gpu, &inner, unpack<Bits*>(tape) + i, sizeof inner);
    return inner;
  };
  for (std::size_t i = 0; i < header.size; ++i) {
    const Bits inner = sum_of(frame, handle(a, i), handle(b, i));
    write_bytes(frame.gpu, unpack<Bits*>(sum) + i, &inner, sizeof inner);
  }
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

const Savable tape_primitives{&add_tapes_p};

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
namespace {

loops::Values type_and_size(DType dtype, Value size) {
  return {size.like(static_cast<int>(dtype)), size.like(itemsize(dtype)), size};
}

}  // namespace

Recycler::Recycler(CallFrame& frame)
    : frame_(frame), spare_(std::move(per_thread<KeptTapes>().spare)) {
  frame.tapes = std::move(per_thread<KeptTapes>().list);
  frame.spare_tapes = &spare_;
}

Recycler::~Recycler() {
  try {
    std::ranges::move(frame_.tapes, std::back_inserter(spare_));
  } catch (const std::bad_alloc&) {  // the rest are freed instead
  }
  frame_.tapes.clear();
  std::ranges::sort(spare_, {}, &Buffer::capacity);
  per_thread<KeptTapes>() = {std::move(frame_.tapes), std::move(spare_)};
}

std::size_t room_left(const CallFrame& frame) {
  return byte_limit(frame) - std::min(frame.tape_bytes, byte_limit(frame));
}

void fail_on_size(const CallFrame& frame) {
  fail("out of memory: the tapes of a loop's gradient have outgrown {} bytes. {}",
       byte_limit(frame), tape_advice);
}

Value create(loops::Builder& out, DType dtype, Value size) {
  const auto run = [dtype](CallFrame& frame, const Bits* in) {
    return new_tape(frame, dtype, in[2]);
  };
  return out.call({"create_tape", run, Callee::Kind::tape}, tape_dtype, type_and_size(dtype, size));
}

Value resize(Value tape, Value size) {
  const auto run = [](CallFrame& frame, const Bits* in) {
    Header header = header_of(frame, in[0]);
    const std::size_t old_size = std::exchange(header.size, in[1]);
    if (header.size <= old_size) return with_header(frame, in[0], header);
    Buffer old = std::move(frame.tapes[header.slot]);
    const Bits larger = place(frame, header);
    copy_bytes(frame.gpu, unpack<void*>(larger), unpack<void*>(in[0]),
               old_size * header.element_bytes);
    free_block(frame, std::move(old));
    return larger;
  };
  return tape.builder->call({"resize_tape", run, Callee::Kind::tape}, tape_dtype,
                            loops::Values{tape, size});
}

Value readable(Value tape, DType dtype, Value size) {
  const auto run = [dtype](CallFrame& frame, const Bits* in) {
    if (in[0] != 0) return in[0];
    const Bits zeros = new_tape(frame, dtype, in[3]);
    zero_bytes(frame.gpu, unpack<void*>(zeros), in[3] * itemsize(dtype));
    return zeros;
  };
  loops::Values arguments = type_and_size(dtype, size);
  arguments.insert(0, tape);
  return tape.builder->call({"open_tape", run, Callee::Kind::tape}, tape_dtype, arguments);
}

Value mark(loops::Builder& out) {
  const auto run = [](CallFrame& frame, const Bits*) { return Bits{frame.tapes.size()}; };
  return out.call({"mark_tapes", run, Callee::Kind::tape_scope}, i64, {});
}

void release(Value mark) {
  const auto run = [](CallFrame& frame, const Bits* in) {
    for (; frame.tapes.size() > in[0]; frame.tapes.pop_back())
      free_block(frame, std::move(frame.tapes.back()));
    return Bits{0};
  };
  mark.builder->call({"release_tapes", run, Callee::Kind::tape_scope}, i64, {&mark, 1});
}

}  // namespace tapes
}  // namespace cotan::detail
