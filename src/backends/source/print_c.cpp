#include "backends/source/print_c.hpp"

#include "backends/source/expressions.hpp"
#include "backends/source/function_printer.hpp"
#include "core/error.hpp"

#include <fmt/ranges.h>

namespace cotan::detail {
namespace {

using namespace loops;

// Each function gives a status, and a failure returns at once.
class CPrinter final : public FunctionPrinter {
 public:
  CPrinter(const Program& program, const Function& function, SourceHelpers& helpers)
      : FunctionPrinter(function, c_dialect, program.symbols, helpers),
        sizes_(program.symbols.size()) {}

  std::string print(const std::string& name) {
    std::string text = fmt::format("\nstatic int {}(context* c", name);
    for (const Id id : function_.parameters())
      text += fmt::format(", {} {}", type_of(id), define(id));
    print_block(entry_block);
    text += ") {\n";
    for (std::size_t i = 0; uses_sizes_ && i < sizes_; ++i)
      text += fmt::format("  const i64 size{0} = c->sizes[{0}];\n", i);
    return text + body_ + "  return COTAN_OK;\n}\n";
  }

 private:
  void print_special(Id id, const Instr& instr, Names in) override {
    switch (instr.op) {
      case Op::allocate:
        return line("{} {}[{}]{};", c_type(instr.type.dtype), define(id),
                    std::max<std::int64_t>(1, instr.size()), instr.size() <= 16 ? " = {0}" : "");
      case Op::failed: return let(id, "0");
      case Op::check: return line("if (!{}) return COTAN_FAILED_CHECK;", in[0]);
      case Op::launch:
        return line("{{ const int status = k{}(c{}{}); if (status != COTAN_OK) return status; }}",
                    instr.immediate, in.empty() ? "" : ", ", fmt::join(in, ", "));
      case Op::call: return print_call(id, instr, in);
      case Op::product: return print_product(instr, in);
      default: bug(fmt::format("{} has no form in C", name_of(instr.op)));
    }
  }

  void print_call(Id id, const Instr& instr, Names in) {
    const std::string_view name = function_.callees[instr.immediate].name;
    if (name == "failed_check") return line("return COTAN_FAILED_CHECK;");
    if (name == "sort_rows") return line("{}({});", helpers_.sort_rows(), fmt::join(in, ", "));
    if (name == "add_tapes")
      return line("if (!{}(c->heap, c->capacity, {}, {}, {}, {})) return COTAN_NO_ROOM;",
                  helpers_.add_tapes(), in[0], in[1], in[2], in.back());
    let(id, fmt::format("{}(c->heap, c->capacity{}{})", helpers_.tape_function(name),
                        in.empty() ? "" : ", ", fmt::join(in, ", ")));
    if (instr.type.dtype == tape_dtype)
      line("if ({} == 0) return COTAN_NO_ROOM;", name_of_value(id));
  }

  // A piece of a row at a time, and in slabs of the depth, which loses fewer digits.
  void print_product(const Instr& instr, Names in) {
    const Product& p = function_.products[instr.immediate];
    const auto offset = [&](bool of_b, std::size_t table, std::string_view at, Dim stride) {
      return in.size() > 2 && of_b == p.gathers_b ? fmt::format("{}[{}]", in[2 + table], at)
                                                  : fmt::format("{} * {}", at, size_text(stride));
    };
    const std::string_view type = c_type(instr.type.dtype);
    const std::string columns = size_text(p.columns), depth = size_text(p.depth);
    const std::vector<Id>& arguments = function_[instr.body].arguments;
    line("for (i64 row = 0; row < {}; ++row)", size_text(p.rows));
    line("for (i64 first = 0; first < {}; first += 64) {{", columns);
    ++depth_;
    line("const i64 width = {0} - first < 64 ? {0} - first : 64;", columns);
    line("{} totals[64] = {{0}};", type);
    line("for (i64 slab = 0; slab < {}; slab += 256) {{", depth);
    line("  {} sums[64] = {{0}};", type);
    line("  for (i64 k = slab; k < {} && k < slab + 256; ++k) {{", depth);
    line("    const {} left = {}[{} + {}];", type, in[0], offset(false, 0, "row", p.a_row),
         offset(false, 1, "k", p.a_column));
    line("    for (i64 j = 0; j < width; ++j) sums[j] += left * {}[{} + {}];", in[1],
         offset(true, 1, "k", p.b_row), offset(true, 0, "(first + j)", p.b_column));
    line("  }}");
    line("  for (i64 j = 0; j < width; ++j) totals[j] += sums[j];");
    line("}}");
    line("for (i64 j = 0; j < width; ++j) {{");
    ++depth_;
    let(arguments[0], "row");
    let(arguments[1], "first + j");
    let(arguments[2], "totals[j]");
    --depth_;
    print_body(instr.body);
    --depth_;
    line("}}");
  }

  std::size_t sizes_;
};

}  // namespace

std::string print_c(const Program& program) {
  SourceHelpers helpers(c_dialect);
  std::string functions = fmt::format(
      "\ntypedef struct {{\n  u64* heap;\n  u64 capacity;\n  i64 sizes[{}];\n}} context;\n",
      std::max<std::size_t>(1, program.symbols.size()));
  for (std::size_t i = 0; i < program.kernels.size(); ++i)
    functions += CPrinter(program, program.kernels[i], helpers).print(fmt::format("k{}", i));
  functions += CPrinter(program, program.host, helpers).print("host");
  return std::string(c_dialect.prelude) + helpers.text() + functions;
}

}  // namespace cotan::detail
