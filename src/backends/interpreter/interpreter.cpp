#include "backends/interpreter/interpreter.hpp"

#include "core/error.hpp"
#include "core/per_thread.hpp"
#include "loops/evaluate.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// A position in a call's frame, which holds each value, each size and each local buffer.
using Slot = std::uint32_t;

struct StridedSlot {
  Slot value, stride;
};

// An instruction with everything looked up. Its body is the steps that follow it.
struct Step {
  const Instr* instr;
  Op op;
  std::uint8_t element_bytes;
  Slot result = 0;
  Slot operands[3] = {};
  Slot extra = 0;  // an index's offset, a size, a local buffer, or a product's first size
  std::uint32_t first_term = 0, term_count = 0;
  std::uint32_t body_size = 0;
  Evaluator evaluate = nullptr;
};

struct Decoded {
  const Function* function = nullptr;
  std::vector<Step> steps;
  std::vector<StridedSlot> terms;
  std::vector<Slot> slots;    // of each value
  std::vector<Bits> initial;  // the frame, with its constants in place
  std::vector<std::pair<Slot, SizeFormula>> sizes;

  [[nodiscard]] Slot slot_of(Id id) const { return slots[static_cast<std::size_t>(id)]; }
};

class Decoder {
 public:
  Decoder(const Function& function, std::span<const Symbol> symbols)
      : function_(function), symbols_(symbols) {
    code_.function = &function;
    code_.slots.resize(function.instrs.size());
  }

  Decoded run() {
    decode_block(entry_block);
    return std::move(code_);
  }

 private:
  Slot new_slot(Bits initial = 0) {
    code_.initial.push_back(initial);
    return static_cast<Slot>(code_.initial.size() - 1);
  }
  Slot size_slot(Dim size) {
    if (size.is_constant()) return new_slot(pack(size.value()));
    code_.sizes.emplace_back(new_slot(), SizeFormula(size, symbols_));
    return code_.sizes.back().first;
  }
  void place(Id id, Slot slot) { code_.slots[static_cast<std::size_t>(id)] = slot; }

  void decode_block(BlockId block) {
    for (const Id argument : function_[block].arguments) place(argument, new_slot());
    for (const Id id : function_[block].instrs) {
      const Instr& instr = function_[id];
      if (instr.type.is_vector() || instr.op == Op::tiled_product)
        bug("the interpreter got scheduled Loops");
      if (instr.op == Op::constant)
        place(id, new_slot(instr.immediate));
      else if (instr.op == Op::size)
        place(id, size_slot(instr.size()));
      else
        decode_step(id, instr);
    }
  }

  void decode_step(Id id, const Instr& instr) {
    const DType dtype =
        instr.operands.empty() ? instr.type.dtype : function_[instr.operands[0]].type.dtype;
    Step step{&instr, instr.op, static_cast<std::uint8_t>(itemsize(dtype)), new_slot()};
    place(id, step.result);
    for (std::size_t i = 0; i < std::min<std::size_t>(3, instr.operands.size()); ++i)
      step.operands[i] = code_.slot_of(instr.operands[i]);

    if (instr.has_index()) {
      const Affine& index = function_.index_of(instr);
      step.extra = size_slot(index.offset);
      step.first_term = static_cast<std::uint32_t>(code_.terms.size());
      step.term_count = static_cast<std::uint32_t>(index.terms.size());
      for (const Term& term : index.terms)
        code_.terms.push_back({code_.slot_of(term.value), size_slot(term.stride)});
    } else if (instr.is_pure()) {
      step.evaluate = evaluator_of(instr, dtype);
    }
    if (instr.op == Op::accumulate)
      step.evaluate = evaluator_of({.op = combining_op(instr.reduction(), dtype)}, dtype);
    if (instr.op == Op::copy) step.extra = size_slot(instr.size());
    if (instr.op == Op::allocate) {
      step.extra = new_slot();
      code_.initial.resize(step.extra + 1 +
                           instr.size().value() * step.element_bytes / sizeof(Bits));
    }
    if (instr.op == Op::product) {
      const Product& p = function_.products[instr.immediate];
      step.extra = size_slot(p.rows);
      for (const Dim size :
           {p.columns, p.depth, p.a_row, p.a_column, p.b_row, p.b_column, Dim(p.gathers_b ? 1 : 0)})
        size_slot(size);
    }

    const std::size_t position = code_.steps.size();
    code_.steps.push_back(step);
    if (instr.has_body()) decode_block(instr.body);
    code_.steps[position].body_size = static_cast<std::uint32_t>(code_.steps.size() - position - 1);
  }

  const Function& function_;
  std::span<const Symbol> symbols_;
  Decoded code_;
};

Bits read(const std::byte* from, std::size_t bytes) {
  const auto as = [&]<class T>(T value) -> Bits {
    return std::memcpy(&value, from, sizeof value), value;
  };
  return bytes == 4   ? as(std::uint32_t{})
         : bytes == 8 ? as(Bits{})
         : bytes == 1 ? as(std::uint8_t{})
                      : as(std::uint16_t{});
}

void write(std::byte* to, Bits bits, std::size_t bytes) {
  const auto as = [&](auto value) { std::memcpy(to, &value, sizeof value); };
  if (bytes == 4)
    as(static_cast<std::uint32_t>(bits));
  else if (bytes == 8)
    as(bits);
  else if (bytes == 1)
    as(static_cast<std::uint8_t>(bits));
  else
    as(static_cast<std::uint16_t>(bits));
}

// Large frames that this thread has done with, so that a warm run allocates none.
struct KeptFrames : std::vector<Buffer> {};

// One call of one function.
class Activation {
 public:
  Activation(const Decoded& code, std::span<const Decoded> kernels, CallFrame& call)
      : code_(code), kernels_(kernels), call_(call) {
    if (code.initial.size() > std::size(small_frame_)) {
      std::vector<Buffer>& kept = per_thread<KeptFrames>();
      if (!kept.empty()) {
        large_frame_ = std::move(kept.back());
        kept.pop_back();
      }
      large_frame_.reserve(code.initial.size() * sizeof(Bits));
      frame_ = reinterpret_cast<Bits*>(large_frame_.data());
    }
    std::ranges::copy(code.initial, frame_);
    for (const auto& [slot, formula] : code.sizes) frame_[slot] = pack(formula(call.sizes));
  }

  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  ~Activation() {
    if (frame_ == small_frame_) return;
    try {
      per_thread<KeptFrames>().push_back(std::move(large_frame_));
    } catch (const std::bad_alloc&) {  // it is freed instead
    }
  }

  // Parameters take the first slots.
  void set_parameter(std::size_t position, Bits value) { frame_[position] = value; }
  void run() { run(code_.steps); }

 private:
  [[nodiscard]] std::int64_t number(Slot slot) const {
    return static_cast<std::int64_t>(frame_[slot]);
  }
  [[nodiscard]] std::byte* buffer(Slot slot) const { return unpack<std::byte*>(frame_[slot]); }
  [[nodiscard]] Slot first_argument(const Step& step) const {
    return code_.slot_of((*code_.function)[step.instr->body].arguments[0]);
  }

  [[nodiscard]] std::byte* address(const Step& step) const {
    std::int64_t index = number(step.extra);
    for (const StridedSlot term : std::span(code_.terms).subspan(step.first_term, step.term_count))
      index += number(term.value) * number(term.stride);
    return buffer(step.operands[0]) + index * step.element_bytes;
  }

  // Returns false if it leaves its loop.
  bool run(std::span<const Step> steps) {
    for (const Step* at = steps.data(); at != steps.data() + steps.size();
         at += 1 + at->body_size) {
      const Step& step = *at;
      const auto [a, b, c] = step.operands;
      switch (step.op) {
        case Op::load: frame_[step.result] = read(address(step), step.element_bytes); break;
        case Op::store: write(address(step), frame_[b], step.element_bytes); break;
        case Op::accumulate: {
          std::byte* total = address(step);
          write(total, step.evaluate(read(total, step.element_bytes), frame_[b], 0),
                step.element_bytes);
          break;
        }
        case Op::leave:
          if (frame_[a] != 0) return false;
          break;
        case Op::buffer_at: frame_[step.result] = frame_[a]; break;
        default:
          if (step.op < Op::offset)
            frame_[step.result] = step.evaluate(frame_[a], frame_[b], frame_[c]);
          else
            run_rare(step);
      }
    }
    return true;
  }

  void run_rare(const Step& step) {
    const auto [a, b, c] = step.operands;
    const std::span<const Step> body(&step + 1, step.body_size);
    switch (step.op) {
      case Op::offset: frame_[step.result] = pack(address(step)); break;
      case Op::allocate: frame_[step.result] = pack(frame_ + step.extra); break;
      case Op::copy:
        if (buffer(a) != buffer(b))
          std::memcpy(buffer(a), buffer(b), number(step.extra) * step.element_bytes);
        break;
      case Op::loop: {
        const Slot counter = first_argument(step);
        for (std::int64_t i = number(a), end = number(b); i < end; i += step.instr->step()) {
          frame_[counter] = pack(i);
          if (!run(body)) break;
        }
        break;
      }
      case Op::branch:
        if (frame_[a] != 0) run(body);
        break;
      case Op::check:
        if (frame_[a] == 0)
          call_.failure.record(code_.function->checks[step.instr->immediate], number(b), number(c));
        break;
      case Op::failed: frame_[step.result] = pack(call_.failure.check != nullptr); break;
      case Op::call: frame_[step.result] = call(*step.instr); break;
      case Op::launch: launch(*step.instr); break;
      default: run_product(step, body);
    }
  }

  [[gnu::noinline]] void launch(const Instr& instr) {
    Activation kernel(kernels_[instr.immediate], kernels_, call_);
    for (std::size_t i = 0; i < instr.operands.size(); ++i)
      kernel.set_parameter(i, frame_[code_.slot_of(instr.operands[i])]);
    kernel.run();
  }

  [[gnu::noinline]] Bits call(const Instr& instr) {
    SmallVector<Bits, 8> arguments;
    for (const Id operand : instr.operands) arguments.push_back(frame_[code_.slot_of(operand)]);
    return run_callee(&call_, &code_.function->callees[instr.immediate], arguments.data());
  }

  void run_product(const Step& step, std::span<const Step> body) {
    const auto size = [&](Slot i) { return number(step.extra + i); };
    const std::int64_t rows = size(0), columns = size(1), depth = size(2);
    const std::int64_t a_row = size(3), a_column = size(4), b_row = size(5), b_column = size(6);
    const auto table = [&](std::size_t i) {
      const std::span<const Id> operands = step.instr->operands;
      return operands.size() > i ? unpack<const std::int64_t*>(frame_[code_.slot_of(operands[i])])
                                 : nullptr;
    };
    const std::int64_t* const tables[] = {table(2), table(3)};
    const bool gathers_b = size(7) != 0;
    const auto offset = [&](bool of_b, std::size_t which, std::int64_t i, std::int64_t stride) {
      return of_b == gathers_b && tables[which] != nullptr ? tables[which][i] : i * stride;
    };
    const auto element = [&]<class T>(T, std::int64_t i, std::int64_t j) {
      const T* a = unpack<const T*>(frame_[step.operands[0]]) + offset(false, 0, i, a_row);
      const T* b = unpack<const T*>(frame_[step.operands[1]]) + offset(true, 0, j, b_column);
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k)
        sum += double{a[offset(false, 1, k, a_column)]} * double{b[offset(true, 1, k, b_row)]};
      return pack(static_cast<T>(sum));
    };
    Bits* arguments = frame_ + first_argument(step);
    for (std::int64_t i = 0; i < rows; ++i)
      for (std::int64_t j = 0; j < columns; ++j) {
        arguments[0] = pack(i);
        arguments[1] = pack(j);
        arguments[2] =
            step.instr->type.dtype == f32 ? element(float{}, i, j) : element(double{}, i, j);
        run(body);
      }
  }

  const Decoded& code_;
  std::span<const Decoded> kernels_;
  CallFrame& call_;
  Bits small_frame_[128];
  Buffer large_frame_;
  Bits* frame_ = small_frame_;
};

class Interpreter final : public Runnable {
 public:
  explicit Interpreter(const Program& program)
      : host_(Decoder(program.host, program.symbols).run()) {
    for (const Function& kernel : program.kernels)
      kernels_.push_back(Decoder(kernel, program.symbols).run());
  }

  void run(CallFrame& frame) const override {
    Activation host(host_, kernels_, frame);
    for (std::size_t i = 0; i < host_.function->parameters().size(); ++i)
      host.set_parameter(i, pack(frame.buffers[i]));
    host.run();
  }

 private:
  Decoded host_;
  std::vector<Decoded> kernels_;
};

}  // namespace

std::unique_ptr<Runnable> make_interpreter(const Program& program) {
  return std::make_unique<Interpreter>(program);
}

}  // namespace cotan::detail
