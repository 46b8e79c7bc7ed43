#include "backends/source/print_kernels.hpp"

#include "backends/source/expressions.hpp"
#include "backends/source/function_printer.hpp"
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

class KernelPrinter final : public FunctionPrinter {
 public:
  KernelPrinter(Unit& unit, const Function& kernel)
      : FunctionPrinter(kernel, unit.dialect, unit.symbols, unit.helpers), unit_(unit) {}

  void print() {
    signature_.takes_heap = function_.has(Op::call);
    signature_.follows_pointers = signature_.takes_heap || function_.has(Op::buffer_at);
    const bool asks_if_failed = signature_.takes_heap || function_.has(Op::failed);
    signature_.takes_status = unit_.has_status && (asks_if_failed || function_.has(Op::check));

    for (const Id id : function_.parameters()) add_parameter(type_of(id), define(id));
    if (signature_.takes_status || asks_if_failed)
      line("u8 failed = {};", asks_if_failed && unit_.has_status ? "*flag != 0" : "0");
    print_block(entry_block);
    signature_.takes_sizes = uses_sizes_;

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
    unit_.printed.source +=
        fmt::format("\n{} k{}({}) {{\n{}{}{}}}\n",
                    fmt::format(fmt::runtime(dialect_.kernel), function_.threads),
                    unit_.printed.signatures.size(), list, shared_arrays_, unpacking, body_);
    unit_.printed.signatures.push_back(signature_);
  }

  void print_special(Id id, const Instr& instr, Names in) override {
    const DType dtype = instr.type.dtype;
    switch (instr.op) {
      case Op::allocate: return print_array(id, instr);
      case Op::atomic:
        return line("{}(&{}, {});", helpers_.atomic(instr.reduction(), dtype), element_text(instr),
                    in[1]);
      case Op::failed: return let(id, "failed");
      case Op::call: return print_call(id, instr, in);
      case Op::check: return print_check(instr, in);
      case Op::barrier: return line("{};", dialect_.barrier);
      case Op::shuffle:
        return let(id, fmt::format("__shfl_xor_sync(0xffffffff, {}{}, {})",
                                   itemsize(dtype) < 4 ? "(i32)" : "", in[0], instr.immediate));
      default: bug("a kernel was not scheduled for a GPU");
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

  // The host looks at the outcome of a kernel with tapes before it goes on, so a thread may give
  // up.
  void print_call(Id id, const Instr& instr, Names in) {
    std::string text =
        helpers_.tape_function(function_.callees[instr.immediate].name) + "(heap, capacity";
    for (const std::string& argument : in) text += ", " + argument;
    line("if (failed) return;");
    let(id, text + ')');
    if (instr.type.dtype == tape_dtype) line("if ({} == 0) return;", name_of_value(id));
  }

  void print_check(const Instr& instr, Names in) {
    unit_.printed.checks.push_back(&function_.checks[instr.immediate]);
    line("if (!{}) failed = 1, {}(flag, report, {}, {}, {});", in[0], helpers_.record_failure(),
         unit_.printed.checks.size(), in[1], in[2]);
  }

  Unit& unit_;
  KernelSignature signature_;
  std::vector<Parameter> parameters_;
  std::string shared_arrays_;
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
