#include "backends/source/function_printer.hpp"

#include "backends/source/expressions.hpp"

namespace cotan::detail {

using namespace loops;

std::string c_size(Dim size, std::span<const Symbol> symbols, std::span<const std::string> names) {
  if (size.is_constant()) return std::to_string(size.value());
  std::string text;
  const SizeFormula formula(size, symbols);
  for (const Monomial& term : formula.terms()) {
    text += fmt::format("{}{}", text.empty() ? "(" : " + ", term.coefficient);
    for (const Symbol factor : term.factors) {
      const auto i = static_cast<std::size_t>(factor);
      text += " * " + (names.empty() ? fmt::format("size{}", i) : names[i]);
    }
  }
  return text + ')';
}

const std::string& FunctionPrinter::define(Id id) {
  return names_[id] = fmt::format("v{}", next_number_++);
}

void FunctionPrinter::let(Id id, const std::string& value) {
  if (function_[id].type == Type{bool_})
    return line("{} {} = (bool)({});", dialect_.truth, define(id), value);
  line("{0} {1} = ({0})({2});", type_of(id), define(id), value);
}

// What qualifies the memory that a buffer points into.
std::string FunctionPrinter::qualifiers(Id buffer) const {
  const Instr& base = function_[function_.base_of(buffer)];
  const std::string_view space = base.op != Op::allocate         ? dialect_.global
                                 : base.allocates(Space::shared) ? dialect_.shared_pointer
                                                                 : "";
  return std::string(space) + (base.type.form == Form::read_only_buffer ? "const " : "");
}

std::string FunctionPrinter::type_of(Id id) const {
  const std::string element(c_type(function_[id].type.dtype));
  return function_[id].type.is_buffer() ? qualifiers(id) + element + '*' : element;
}

std::string FunctionPrinter::size_text(Dim size) {
  uses_sizes_ |= !size.is_constant();
  return c_size(size, symbols_);
}

std::string FunctionPrinter::element_text(const Instr& access) {
  const Affine& index = function_.index_of(access);
  std::string text;
  for (const Term& term : index.terms)
    text += (text.empty() ? "" : " + ") + names_[term.value] +
            (term.stride == 1 ? "" : " * " + size_text(term.stride));
  if (text.empty() || index.offset != 0)
    text += (text.empty() ? "" : " + ") + size_text(index.offset);
  return fmt::format("{}[{}]", names_[access.operands[0]], text);
}

void FunctionPrinter::print_block(BlockId block) {
  for (const Id id : function_[block].instrs) print_instr(id);
}

void FunctionPrinter::print_body(BlockId block) {
  ++depth_;
  print_block(block);
  --depth_;
  line("}}");
}

void FunctionPrinter::print_instr(Id id) {
  const Instr& instr = function_[id];
  const DType dtype = instr.type.dtype;
  std::vector<std::string> in;
  for (const Id operand : instr.operands) in.push_back(names_[operand]);
  switch (instr.op) {
    case Op::constant: names_[id] = c_constant(dialect_, instr.immediate, dtype); return;
    case Op::size: return let(id, size_text(instr.size()));
    case Op::thread_index: return let(id, std::string(dialect_.thread_index));
    case Op::block_index: return let(id, std::string(dialect_.block_index));
    case Op::buffer_at: return let(id, in[0]);
    case Op::offset: return let(id, '&' + element_text(instr));
    case Op::load: return let(id, element_text(instr));
    case Op::store: return line("{} = {};", element_text(instr), in[1]);
    case Op::accumulate:
      return line("{} = ({})({});", element_text(instr), c_type(dtype),
                  c_combine(dialect_, instr.reduction(), dtype, element_text(instr), in[1]));
    case Op::copy: return print_copy(instr);
    case Op::loop: return print_loop(instr);
    case Op::branch: return line("if ({}) {{", in[0]), print_body(instr.body);
    case Op::leave: return line("if ({}) break;", in[0]);
    default:
      if (!instr.is_pure() || instr.type.is_vector()) return print_special(id, instr, in);
      if (instr.op == Op::math && instr.math() == Math::erfinv) helpers_.require_erfinv();
      let(id, c_expression(dialect_, instr, function_[instr.operands[0]].type.dtype, in));
  }
}

void FunctionPrinter::print_copy(const Instr& instr) {
  const Id to = instr.operands[0], from = instr.operands[1];
  if (instr.kind == 0)
    return line("for (i64 i = 0; i < {}; ++i) {}[i] = {}[i];", size_text(instr.size()), names_[to],
                names_[from]);
  const std::string pack = helpers_.pack(function_[to].type.dtype, instr.size());
  line("*({1}{0}*){2} = *({3}{0}*){4};", pack, qualifiers(to), names_[to], qualifiers(from),
       names_[from]);
}

void FunctionPrinter::print_loop(const Instr& loop) {
  if (loop.is_loop(LoopKind::unrolled)) line("#pragma unroll");
  line("for (i64 {0} = {1}; {0} < {2}; {0} += {3}) {{", define(function_.counter_of(loop)),
       names_[loop.operands[0]], names_[loop.operands[1]], loop.step());
  print_body(loop.body);
}

}  // namespace cotan::detail
