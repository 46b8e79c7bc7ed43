// The text of Loops. Values are numbered in order, so equal functions print alike.
#include "core/error.hpp"
#include "loops/evaluate.hpp"

namespace cotan::detail::loops {
namespace {

std::string type_name(Type type) {
  if (type.is_buffer())
    return fmt::format("{}{}*", type.form == Form::read_only_buffer ? "const " : "", type.dtype);
  return type.is_vector() ? fmt::format("{}x{}", type.dtype, type.lanes)
                          : fmt::format("{}", type.dtype);
}

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function), names_(function) {}

  std::string print() {
    if (function_.threads > 0) text_ = fmt::format("<{} threads>", function_.threads);
    print_block(entry_block, 0);
    return std::move(text_);
  }

 private:
  const std::string& define(Id id) { return names_[id] = fmt::format("%{}", next_number_++); }

  void print_block(BlockId block, std::size_t depth) {
    std::string arguments;
    for (const Id id : function_[block].arguments) {
      const Instr& argument = function_[id];
      arguments += fmt::format("{}{}: {}", arguments.empty() ? "" : ", ", define(id),
                               type_name(argument.type));
      if (argument.type.is_buffer()) arguments += fmt::format("[{}]", argument.size());
    }
    text_ += arguments.empty() ? "{\n" : "(" + arguments + ") {\n";
    for (const Id id : function_[block].instrs) print_instr(id, depth + 1);
    text_ += std::string(2 * depth, ' ') + "}\n";
  }

  void print_instr(Id id, std::size_t depth) {
    const Instr& instr = function_[id];
    if (instr.op == Op::constant) {  // shown where it is used
      const Scalar value = from_bits(instr.immediate, instr.type.dtype);
      const bool is_nan = is_floating(value.dtype) && __builtin_isnan(value.real) != 0;
      names_[id] =
          (is_nan ? fmt::format("nan({:#x})", instr.immediate) : detail::to_string(value)) +
          (instr.type == Type{i64} ? "" : ":" + type_name(instr.type));
      return;
    }
    text_ += std::string(2 * depth, ' ');
    if (instr.is_pure() || instr.op == Op::load || instr.op == Op::allocate ||
        instr.op == Op::failed || instr.op == Op::call || instr.op == Op::shuffle)
      text_ += fmt::format("{}: {} = ", define(id), type_name(instr.type));
    text_ += fmt::format("{}{}", name_of(instr.op), details(instr));
    for (std::size_t i = 0; i < instr.operands.size(); ++i) {
      text_ += (i == 0 ? " " : ", ") + names_[instr.operands[i]];
      if (i == 0 && instr.has_index()) text_ += "[" + index_text(function_.index_of(instr)) + "]";
    }
    text_ += instr.has_body() ? " " : "\n";
    if (instr.has_body()) print_block(instr.body, depth);
  }

  [[nodiscard]] std::string index_text(const Affine& index) const {
    std::string text;
    for (const Term& term : index.terms) {
      text += (text.empty() ? "" : " + ") + names_[term.value];
      if (term.stride != 1)
        text += term.stride.is_constant() ? fmt::format("*{}", term.stride)
                                          : fmt::format("*({})", term.stride);
    }
    if (text.empty()) return cotan::to_string(index.offset);
    return index.offset == 0 ? text : fmt::format("{} + {}", text, index.offset);
  }

  [[nodiscard]] std::string details(const Instr& instr) const {
    constexpr std::string_view reductions[] = {"sum", "product", "min", "max"};
    constexpr std::string_view loops[] = {"serial", "parallel", "threads",
                                          "open",   "lanes",    "unrolled"};
    constexpr std::string_view spaces[] = {"local", "workspace", "shared"};
    switch (instr.op) {
      case Op::size: return fmt::format("<{}>", instr.size());
      case Op::copy: return fmt::format("<{}{}>", instr.size(), instr.kind != 0 ? ", aligned" : "");
      case Op::shuffle: return fmt::format("<{}>", instr.immediate);
      case Op::math: return fmt::format("<{}>", definition_of(instr.math()).name);
      case Op::reduce_lanes:
      case Op::atomic:
      case Op::accumulate: return fmt::format("<{}>", reductions[instr.kind]);
      case Op::call: return fmt::format("<{}>", function_.callees[instr.immediate].name);
      case Op::launch: return fmt::format("<kernel{}>", instr.immediate);
      case Op::loop: return fmt::format("<{}, step {}>", loops[instr.kind], instr.step());
      case Op::allocate: return fmt::format("<{}, {}>", spaces[instr.kind], instr.size());
      case Op::check: {
        const Check& check = function_.checks[instr.immediate];
        return fmt::format("<\"{}\" at {}>", check.message, detail::to_string(check.location));
      }
      case Op::product:
      case Op::tiled_product: {
        const Product& p = function_.products[instr.immediate];
        return fmt::format("<{} x {} x {}, a by ({}, {}), b by ({}, {}){}>", p.rows, p.depth,
                           p.columns, p.a_row, p.a_column, p.b_row, p.b_column,
                           p.gathers_b ? " and tables" : "");
      }
      default: return "";
    }
  }

  const Function& function_;
  ValueTable<std::string> names_;
  std::size_t next_number_ = 0;
  std::string text_;
};

}  // namespace

std::string_view name_of(Op op) {
  constexpr std::string_view names[] = {
      "constant",     "size",        "lane_index",   "add",          "subtract",    "multiply",
      "divide",       "remainder",   "multiply_add", "scale",        "ldexp",       "negate",
      "abs",          "min",         "max",          "sqrt",         "floor",       "ceil",
      "trunc",        "rint",        "and",          "or",           "xor",         "shift_left",
      "shift_right",  "equal",       "not_equal",    "less",         "less_equal",  "select",
      "convert",      "bitcast",     "math",         "splat",        "first_lanes", "reduce_lanes",
      "thread_index", "block_index", "buffer_at",    "offset",       "argument",    "allocate",
      "load",         "store",       "accumulate",   "atomic",       "copy",        "loop",
      "leave",        "failed",      "call",         "branch",       "check",       "barrier",
      "shuffle",      "launch",      "product",      "tiled_product"};
  static_assert(std::size(names) == static_cast<std::size_t>(Op::tiled_product) + 1);
  return names[static_cast<std::size_t>(op)];
}

std::string to_string(const Function& function) { return Printer(function).print(); }

std::string to_string(const Program& program) {
  std::string text;
  for (std::size_t i = 0; i < program.kernels.size(); ++i)
    text += fmt::format("kernel{}{}", i, to_string(program.kernels[i]));
  return text + "host" + to_string(program.host);
}

}  // namespace cotan::detail::loops
