#include "backends/source/print_kernels.hpp"

#include "backends/source/expressions.hpp"
#include "backends/source/helpers.hpp"
#include "core/error.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// What the kernels of one source share.
struct Unit {
  const Dialect& dialect;
  std::span<const Symbol> symbols;
  std::size_t most_parameters;
  bool has_status;
  SourceHelpers helpers;
  PrintedKernels printed = {};
};

class KernelPrinter {
 public:
  KernelPrinter(Unit& unit, const Function& kernel)
      : unit_(unit), dialect_(unit.dialect), kernel_(kernel), names_(kernel) {}

  void print() {
    signature_.takes_heap = kernel_.has(Op::call);
    signature_.follows_pointers = signature_.takes_heap || kernel_.has(Op::buffer_at);
    const bool asks_if_failed = signature_.takes_heap || kernel_.has(Op::failed);
    signature_.takes_status = unit_.has_status && (asks_if_failed || kernel_.has(Op::check));

    for (const Id id : kernel_.parameters()) add_parameter(type_of(id), define(id));
    if (signature_.takes_status || asks_if_failed)
      line("u8 failed = {};", asks_if_failed && unit_.has_status ? "*flag != 0" : "0");
    print_block(entry_block);

    const std::string global(dialect_.global);
    for (std::size_t i = 0; signature_.takes_sizes && i < unit_.symbols.size(); ++i)
      add_parameter("i64", fmt::format("size{}", i));
    if (signature_.takes_status) {
      add_parameter(global + "u32*", "flag");
      add_parameter(global + "i64*", "report");
    }
    if (signature_.takes_heap) {
      add_parameter(global + "u64*", "heap");
      add_parameter("u64", "capacity");
    }
    print_function();
  }

 private:
  struct Parameter {
    std::string type, name;
  };

  void add_parameter(std::string type, std::string name) {
    parameters_.push_back({std::move(type), std::move(name)});
  }

  void print_function() {
    signature_.takes_table = parameters_.size() > unit_.most_parameters;
    signature_.follows_pointers |= signature_.takes_table;
    std::string list, unpacking;
    for (std::size_t i = 0; i < parameters_.size(); ++i) {
      const auto& [type, name] = parameters_[i];
      if (!signature_.takes_table)
        list += fmt::format("{}{} {}", i > 0 ? ", " : "", type, name);
      else if (type.ends_with('*'))
        unpacking += fmt::format("  {0} {1} = ({0})table[{2}];\n", type, name, i);
      else
        unpacking += fmt::format("  {0} {1} = *({2}const {0}*)(table + {3});\n", type, name,
                                 dialect_.global, i);
    }
    if (signature_.takes_table) list = fmt::format("{}const u64* table", dialect_.global);
    unit_.printed.source += fmt::format(
        "\n{} k{}({}) {{\n{}{}{}}}\n", fmt::format(fmt::runtime(dialect_.kernel), kernel_.threads),
        unit_.printed.signatures.size(), list, shared_arrays_, unpacking, body_);
    unit_.printed.signatures.push_back(signature_);
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  const std::string& define(Id id) { return names_[id] = fmt::format("v{}", next_number_++); }
  void let(Id id, const std::string& value) {
    const std::string type = kernel_[id].type == Type{bool_} ? "bool" : type_of(id);
    line("{0} {1} = ({0})({2});", type, define(id), value);
  }

  // What qualifies the memory that a buffer points into.
  [[nodiscard]] std::string qualifiers(Id buffer) const {
    const Instr& base = kernel_[kernel_.base_of(buffer)];
    const std::string_view space = base.op != Op::allocate         ? dialect_.global
                                   : base.allocates(Space::shared) ? dialect_.shared_pointer
                                                                   : "";
    return std::string(space) + (base.type.form == Form::read_only_buffer ? "const " : "");
  }

  [[nodiscard]] std::string type_of(Id id) const {
    const std::string element(c_type(kernel_[id].type.dtype));
    return kernel_[id].type.is_buffer() ? qualifiers(id) + element + '*' : element;
  }

  std::string size_text(Dim size) {
    if (size.is_constant()) return fmt::format("{}", size);
    signature_.takes_sizes = true;
    std::string text;
    const SizeFormula formula(size, unit_.symbols);
    for (const Monomial& term : formula.terms()) {
      text += fmt::format("{}{}", text.empty() ? "(" : " + ", term.coefficient);
      for (const Symbol factor : term.factors)
        text += fmt::format(" * size{}", static_cast<std::size_t>(factor));
    }
    return text + ')';
  }

  std::string index_text(const Instr& instr) {
    const Affine& index = kernel_.index_of(instr);
    std::string text;
    for (const Term& term : index.terms)
      text += (text.empty() ? "" : " + ") + names_[term.value] +
              (term.stride == 1 ? "" : " * " + size_text(term.stride));
    if (text.empty()) return size_text(index.offset);
    return index.offset == 0 ? text : text + " + " + size_text(index.offset);
  }

  std::string element_text(const Instr& access) {
    return fmt::format("{}[{}]", names_[access.operands[0]], index_text(access));
  }

  void print_block(BlockId block) {
    for (const Id id : kernel_[block].instrs) print_instr(id);
  }

  void print_body(BlockId block) {
    ++depth_;
    print_block(block);
    --depth_;
    line("}}");
  }

  void print_instr(Id id) {
    const Instr& instr = kernel_[id];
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
      case Op::allocate: return print_array(id, instr);
      case Op::load: return let(id, element_text(instr));
      case Op::store: return line("{} = {};", element_text(instr), in[1]);
      case Op::accumulate:
        return line("{} = ({})({});", element_text(instr), c_type(dtype),
                    c_combine(dialect_, instr.reduction(), dtype, element_text(instr), in[1]));
      case Op::atomic:
        return line("{}(&{}, {});", unit_.helpers.atomic(instr.reduction(), dtype),
                    element_text(instr), in[1]);
      case Op::copy: return print_copy(instr);
      case Op::loop: return print_loop(instr);
      case Op::branch: return line("if ({}) {{", in[0]), print_body(instr.body);
      case Op::leave: return line("if ({}) break;", in[0]);
      case Op::failed: return let(id, "failed");
      case Op::call: return print_call(id, instr, in);
      case Op::check: return print_check(instr, in);
      case Op::barrier: return line("{};", dialect_.barrier);
      case Op::shuffle:
        return let(id, fmt::format("__shfl_xor_sync(0xffffffff, {}{}, {})",
                                   itemsize(dtype) < 4 ? "(i32)" : "", in[0], instr.immediate));
      default:
        if (!instr.is_pure() || instr.type.is_vector()) bug("a kernel was not scheduled for a GPU");
        if (instr.op == Op::math && instr.math() == Math::erfinv) unit_.helpers.require_erfinv();
        let(id, c_expression(dialect_, instr, kernel_[instr.operands[0]].type.dtype, in));
    }
  }

  void print_array(Id id, const Instr& instr) {
    const std::int64_t size = std::max<std::int64_t>(1, instr.size());
    const std::string declaration = fmt::format(
        "{} {}{}[{}];", c_type(instr.type.dtype),
        size > 1 ? fmt::format(fmt::runtime(dialect_.aligned), widest_access) + ' ' : "",
        define(id), size);
    if (instr.allocates(Space::shared))
      shared_arrays_ += fmt::format("  {}{}\n", dialect_.shared_array, declaration);
    else
      line("{}", declaration);
  }

  void print_copy(const Instr& instr) {
    const Id to = instr.operands[0], from = instr.operands[1];
    if (instr.kind == 0)
      return line("for (i64 i = 0; i < {}; ++i) {}[i] = {}[i];", size_text(instr.size()),
                  names_[to], names_[from]);
    const std::string pack = unit_.helpers.pack(kernel_[to].type.dtype, instr.size());
    line("*({1}{0}*){2} = *({3}{0}*){4};", pack, qualifiers(to), names_[to], qualifiers(from),
         names_[from]);
  }

  void print_loop(const Instr& loop) {
    if (loop.is_loop(LoopKind::unrolled)) line("#pragma unroll");
    line("for (i64 {0} = {1}; {0} < {2}; {0} += {3}) {{", define(kernel_.counter_of(loop)),
         names_[loop.operands[0]], names_[loop.operands[1]], loop.step());
    print_body(loop.body);
  }

  // The host looks at the outcome of a kernel with tapes before it goes on, so a thread may give
  // up.
  void print_call(Id id, const Instr& instr, std::span<const std::string> in) {
    std::string text =
        unit_.helpers.tape_function(kernel_.callees[instr.immediate].name) + "(heap, capacity";
    for (const std::string& argument : in) text += ", " + argument;
    line("if (failed) return;");
    let(id, text + ')');
    if (instr.type.dtype == tape_dtype) line("if ({} == 0) return;", names_[id]);
  }

  void print_check(const Instr& instr, std::span<const std::string> in) {
    unit_.printed.checks.push_back(&kernel_.checks[instr.immediate]);
    line("if (!{}) failed = 1, {}(flag, report, {}, {}, {});", in[0],
         unit_.helpers.record_failure(), unit_.printed.checks.size(), in[1], in[2]);
  }

  Unit& unit_;
  const Dialect& dialect_;
  const Function& kernel_;
  KernelSignature signature_;
  std::vector<Parameter> parameters_;
  ValueTable<std::string> names_;
  std::size_t next_number_ = 0, depth_ = 1;
  std::string shared_arrays_, body_;
};

}  // namespace

PrintedKernels print_kernels(const Program& program, const Dialect& dialect,
                             std::size_t most_parameters) {
  const bool has_checks = std::ranges::any_of(
      program.kernels, [](const Function& kernel) { return kernel.has(Op::check); });
  Unit unit{dialect, program.symbols, most_parameters, has_checks, SourceHelpers(dialect)};
  for (const Function& kernel : program.kernels) KernelPrinter(unit, kernel).print();
  unit.printed.source.insert(0, std::string(dialect.prelude) + unit.helpers.text());
  return std::move(unit.printed);
}

}  // namespace cotan::detail
