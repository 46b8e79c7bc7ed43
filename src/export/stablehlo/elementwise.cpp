#include "export/stablehlo/elementwise.hpp"

#include "export/exportable.hpp"

#include <map>
#include <numbers>

namespace cotan::detail::hlo {
namespace {

using namespace loops;

// One element, as a function of the operands' elements and of a buffer for the result.
class ScalarCode final : public Lowering {
 public:
  using Lowering::Lowering;

  Function finish() {
    for (std::size_t i = 0; i < operand_count(); ++i)
      operands_.push_back(builder_.parameter({storage_of(operand(i).dtype)}));
    const Value buffer = builder_.parameter({storage_of(result().dtype), Form::buffer}, 1);
    builder_.store({buffer},
                   node_.primitive->lowering.element(*this, Position(result().shape.size())));
    return builder_.finish();
  }

 private:
  Builder& out() override { return builder_; }
  Value read(std::size_t i, const Position& /*position*/) override { return operands_[i]; }
  void for_each(LoopKind, const Shape&, FunctionRef<void(const Position&)>) override { unused(); }
  void write(const Position& /*position*/, Value /*value*/) override { unused(); }
  Value result_buffer() override { unused(); }
  [[noreturn]] static void unused() { bug("an element's rule acts as a kernel's"); }

  Builder builder_;
  Values operands_;
};

Tensor write_hypot(Writer& out, const Tensor& x, const Tensor& y) {
  const Tensor a = out.map("abs", {x}), b = out.map("abs", {y});
  const Tensor larger = out.combine(Reduction::max, a, b),
               smaller = out.combine(Reduction::min, a, b);
  const Tensor ratio = out.map("divide", {smaller, larger});
  const Tensor factor =
      out.map("sqrt", {out.map("add", {out.map("multiply", {ratio, ratio}), out.like(1, x)})});
  const Tensor infinity = out.like(INFINITY, x),
               is_zero = out.compare(larger, "EQ", out.like(0, x));
  const Tensor finite = out.select(is_zero, larger, out.map("multiply", {larger, factor}));
  return out.select(out.map("or", {out.compare(a, "EQ", infinity), out.compare(b, "EQ", infinity)}),
                    infinity, finite);
}

Tensor write_math(Writer& out, Math function, const Tensors& in) {
  const auto logarithm = [&](double of_base) {
    return out.map("divide", {out.map("log", in), out.like(of_base, in[0])});
  };
  switch (function) {
    case Math::exp: return out.map("exponential", in);
    case Math::exp2: return out.map("power", {out.like(2, in[0]), in[0]});
    case Math::expm1: return out.map("exponential_minus_one", in);
    case Math::log2: return logarithm(std::numbers::ln2);
    case Math::log10: return logarithm(std::numbers::ln10);
    case Math::log1p: return out.map("log_plus_one", in);
    case Math::sin: return out.map("sine", in);
    case Math::cos: return out.map("cosine", in);
    case Math::pow: return out.map("power", in);
    case Math::fmod: return out.map("remainder", in);
    case Math::hypot: return write_hypot(out, in[0], in[1]);
    case Math::erfinv: return out.map("chlo.erf_inv", in);
    case Math::log:
    case Math::cbrt:
    case Math::tan:
    case Math::tanh:
    case Math::atan2: return out.map(definition_of(function).name, in);
    default: return out.map(fmt::format("chlo.{}", definition_of(function).name), in);
  }
}

// Nothing for an instruction that has no counterpart.
std::optional<Tensor> write_pure(Writer& out, const Instr& instr, const Tensors& in) {
  const DType dtype = instr.type.dtype;
  const auto is_zero = [&](const Tensor& x) { return out.compare(x, "EQ", out.like(0, x)); };
  const auto zero_if = [&](const Tensor& condition, const Tensor& x) {
    return out.select(condition, out.like(0, x), x);
  };
  const auto shift = [&](std::string_view name) {
    return out.map(name,
                   {in[0], out.map("and", {in[1], out.like(8 * itemsize(dtype) - 1, in[1])})});
  };
  switch (instr.op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::negate:
    case Op::sqrt:
    case Op::floor:
    case Op::ceil:
    case Op::select: return out.map(name_of(instr.op), in);
    case Op::divide:
    case Op::remainder: {
      const Tensor result = out.map(name_of(instr.op), in);
      return is_floating(dtype) ? result : zero_if(is_zero(in[1]), result);
    }
    case Op::multiply_add: return out.map("add", {out.map("multiply", {in[0], in[1]}), in[2]});
    case Op::scale: {
      const Tensor product = out.map("multiply", in);
      const Tensor has_zero = out.map("or", {is_zero(in[0]), is_zero(in[1])});
      return zero_if(out.map("and", {has_zero, out.compare(product, "NE", product)}), product);
    }
    case Op::abs:
      return is_floating(dtype) || is_signed_integer(dtype) ? out.map("abs", in) : in[0];
    case Op::min: return out.combine(Reduction::min, in[0], in[1]);
    case Op::max: return out.combine(Reduction::max, in[0], in[1]);
    case Op::trunc:
      return out.map("select", {out.compare(in[0], "LT", out.like(0, in[0])), out.map("ceil", in),
                                out.map("floor", in)});
    case Op::rint: return out.map("round_nearest_even", in);
    case Op::bit_and: return out.map("and", in);
    case Op::bit_or: return out.map("or", in);
    case Op::bit_xor: return out.map("xor", in);
    case Op::shift_left: return shift("shift_left");
    case Op::shift_right:
      return shift(is_signed_integer(dtype) ? "shift_right_arithmetic" : "shift_right_logical");
    case Op::equal: return out.compare(in[0], "EQ", in[1]);
    case Op::not_equal: return out.compare(in[0], "NE", in[1]);
    case Op::less: return out.compare(in[0], "LT", in[1]);
    case Op::less_equal: return out.compare(in[0], "LE", in[1]);
    case Op::convert: return out.convert(in[0], dtype);
    case Op::bitcast: return out.bitcast(in[0], dtype);
    case Op::math: return write_math(out, instr.math(), in);
    default: return {};
  }
}

// Runs scalar code for every element at once. A cell is an element of one of its buffers.
class Lockstep {
 public:
  Lockstep(Writer& out, const Node& node, const Function& code, const Shape& shape, Tensor& ok)
      : out_(out), node_(node), code_(code), shape_(shape), ok_(ok), values_(code) {}

  Tensor run(const Tensors& operands) {
    for (std::size_t i = 0; i < operands.size(); ++i)
      values_[code_.parameters()[i]] =
          out_.broadcast(out_.bitcast(operands[i], storage_of(operands[i].dtype)), shape_);
    run(entry_block);
    return cells_.at({code_.parameters().back(), 0});
  }

 private:
  using Cell = std::pair<Id, std::int64_t>;

  void run(BlockId block) {
    for (const Id id : code_[block].instrs) run(id, code_[id]);
  }

  void run(Id id, const Instr& instr) {
    Tensors in;
    for (const Id operand : instr.operands) in.push_back(values_[operand]);
    const DType dtype = instr.type.dtype;
    switch (instr.op) {
      case Op::constant:
        values_[id] = out_.constant(from_bits(instr.immediate, dtype), dtype, shape_);
        return;
      case Op::size: values_[id] = out_.constant(instr.size().value(), i64, shape_); return;
      case Op::allocate:
        for (std::int64_t i = 0; i < instr.size(); ++i)
          cells_[{id, i}] = out_.constant(0, dtype, shape_);
        return;
      case Op::load: values_[id] = cell(instr); return;
      case Op::store:
        cell(instr) = active_ ? out_.select(*active_, in[1], cell(instr)) : in[1];
        return;
      case Op::leave: active_ = among_active(out_.map("not", in)); return;
      case Op::check:
        ok_ =
            out_.map("and", {ok_, out_.map("not", {any(among_active(out_.map("not", {in[0]})))})});
        return;
      case Op::loop: return run_loop(instr, in[0], in[1]);
      case Op::branch: {
        const std::optional<Tensor> outer = std::exchange(active_, among_active(in[0]));
        run(instr.body);
        active_ = outer;
        return;
      }
      default:
        const std::optional<Tensor> result = write_pure(out_, instr, in);
        if (!result) refuse();
        values_[id] = *result;
    }
  }

  void run_loop(const Instr& loop, const Tensor& begin, const Tensor& end) {
    std::vector<Cell> carried;
    Tensors state{begin, among_active(out_.compare(begin, "LT", end)), ok_};
    for (const auto& [key, value] : cells_) {
      carried.push_back(key);
      state.push_back(value);
    }
    const auto restore = [&](const Tensors& from) {
      ok_ = from[2];
      cells_.clear();
      for (std::size_t i = 0; i < carried.size(); ++i) cells_[carried[i]] = from[3 + i];
    };
    const std::optional<Tensor> outer = active_;
    const auto step = [&](const Tensors& now) {
      values_[code_.counter_of(loop)] = now[0];
      active_ = now[1];
      restore(now);
      run(loop.body);
      const Tensor counter = out_.map("add", {now[0], out_.like(loop.step(), now[0])});
      Tensors next{counter, among_active(out_.compare(counter, "LT", end)), ok_};
      for (const Cell& key : carried) next.push_back(cells_.at(key));
      return next;
    };
    restore(out_.while_loop(state, [&](const Tensors& now) { return any(now[1]); }, step));
    active_ = outer;
  }

  Tensor& cell(const Instr& access) {
    const Affine& index = code_.index_of(access);
    if (!index.is_constant()) refuse();
    return cells_[{access.operands[0], index.offset.value()}];
  }
  Tensor among_active(const Tensor& mask) {
    return active_ ? out_.map("and", {*active_, mask}) : mask;
  }
  Tensor any(const Tensor& mask) {
    return out_.reduce(Reduction::max, mask, first_axes(shape_.size()));
  }
  [[noreturn]] void refuse() const { refuse_node("to_stablehlo", node_, "it has no counterpart"); }

  Writer& out_;
  const Node& node_;
  const Function& code_;
  const Shape& shape_;
  Tensor& ok_;
  ValueTable<Tensor> values_;
  std::map<Cell, Tensor> cells_;
  std::optional<Tensor> active_;  // the elements that reach this instruction, unless all do
};

}  // namespace

Tensor write_elementwise(Writer& out, const Graph& graph, const Node& node, const Tensors& operands,
                         Tensor& ok) {
  const Spec& result = graph.spec(node.result);
  const Function code = ScalarCode(graph, node).finish();
  return out.bitcast(Lockstep(out, node, code, result.shape, ok).run(operands), result.dtype);
}

}  // namespace cotan::detail::hlo
