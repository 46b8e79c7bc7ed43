// What surrounds a printed program: its header, its constants, and the entry that checks its
// arguments and shares out its workspace.
#include "backends/source/expressions.hpp"
#include "backends/source/function_printer.hpp"
#include "backends/source/print_c.hpp"
#include "compile/pipeline.hpp"
#include "core/error.hpp"
#include "export/exportable.hpp"
#include "graph/placement.hpp"
#include "ops/debug.hpp"
#include "runtime/size_solver.hpp"

#include <cotan/export.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace cotan {
namespace detail {
namespace {

constexpr std::string_view header_form =
    R"(/* Written by cotan. It needs only libm, and any number of threads may run it. */
#ifndef COTAN_EXPORTED_{name}_H
#define COTAN_EXPORTED_{name}_H

#include <stddef.h>
#include <stdint.h>

#ifndef COTAN_OK
#define COTAN_OK 0
#define COTAN_FAILED_CHECK 1 /* such as an index out of range */
#define COTAN_NO_ROOM 2      /* the workspace is too small */
#define COTAN_BAD_SIZES 3
#endif
{fixed_bytes}
#ifdef __cplusplus
extern "C" {{
#endif

/* The least workspace, which needs no alignment.{tapes} */
size_t {name}_workspace_bytes({sizes});

/* Arrays are dense and row-major. No output may overlap anything else. Unless the status is
   COTAN_OK, the outputs hold any values. */
int {name}_run({parameters});

#ifdef __cplusplus
}}
#endif

#endif
)";

bool is_c_name(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && is_letter(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
  });
}

// On the include path, NAME.h would hide the system's.
bool is_system_header(std::string_view name) {
  constexpr std::string_view headers =
      " assert complex ctype errno features fenv float inttypes iso646 limits locale math setjmp "
      "signal stdarg stdbool stddef stdint stdio stdlib string tgmath time wchar wctype ";
  return headers.find(fmt::format(" {} ", name)) != headers.npos;
}

std::string standard_type(DType dtype) {
  if (dtype == f32 || dtype == f64) return dtype == f32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed_integer(dtype) ? "" : "u", 8 * itemsize(dtype));
}

void require_no_prints(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.primitive == &print_p) refuse_node("to_c", node, "it needs more than libm");
    for (const Region& region : graph.params_of(node).regions) require_no_prints(*region);
  }
}

std::string c_literal(const std::byte* data, DType dtype, std::int64_t i) {
  const Scalar value = load_scalar(data, dtype, i);
  if (!is_floating(dtype)) return c_constant(c_dialect, loops::to_bits(value, dtype), dtype);
  if (std::isfinite(value.real)) return fmt::format("{:a}{}", value.real, dtype == f32 ? "f" : "");
  return std::isnan(value.real) ? "NAN" : value.real < 0 ? "-INFINITY" : "INFINITY";
}

std::string c_table(const std::string& name, const Array& capture) {
  const Array array = on_host(capture);
  const DType dtype = storage_of(spec_of(array).dtype);
  const std::int64_t count = shape_of(array).count();
  std::string text = fmt::format("\nstatic const {} {}[] = {{", c_type(dtype), name);
  for (std::int64_t i = 0; i < count; ++i)
    text += (i % 4 == 0 ? "\n  " : " ") + c_literal(node_of(array).data, dtype, i) + ',';
  return text + (count == 0 ? "0};\n" : "\n};\n");
}

class Exporter {
 public:
  Exporter(const GraphData& data, std::string_view name)
      : data_(data), name_(name), symbols_(symbols_in(data.input_specs())) {
    require_exportable("to_c", data);
    require_no_prints(*data.graph);
    std::ranges::sort(symbols_, {}, [](Symbol symbol) { return cotan::to_string(dim_of(symbol)); });
    const SizeConditions noted;
    program_ = lower_standalone(*data.graph, symbols_);
    conditions_ = data.conditions;
    conditions_.insert(conditions_.end(), noted.list.begin(), noted.list.end());
    has_tapes_ = std::ranges::any_of(program_.host.callees, [](const loops::Callee& callee) {
      return callee.kind != loops::Callee::Kind::effect;
    });
    for (const Symbol symbol : symbols_) {
      const std::string given = cotan::to_string(dim_of(symbol));
      size_names_.push_back(is_c_name(given) ? given + "_size"
                                             : fmt::format("size_{}_", size_names_.size()));
    }
  }

  [[nodiscard]] std::string header() const {
    const std::string fixed = symbols_.empty() ? fmt::format("\n#define {}_WORKSPACE_BYTES {}\n",
                                                             name_, least_bytes().value())
                                               : "";
    return fmt::format(
        header_form, fmt::arg("name", name_), fmt::arg("fixed_bytes", fixed),
        fmt::arg("tapes", has_tapes_ ? " Give it more for what its loops save." : ""),
        fmt::arg("sizes", size_parameters()), fmt::arg("parameters", parameters()));
  }

  [[nodiscard]] std::string source() const {
    std::string text =
        fmt::format("/* Written by cotan. */\n#include \"{}.h\"\n\n", name_) + print_c(program_);
    for (std::size_t i = 0; i < data_.captures.size(); ++i)
      text += c_table(fmt::format("table{}", i), data_.captures[i]);
    return text + workspace_function() + entry();
  }

 private:
  static constexpr std::int64_t alignment = 64;

  // Each block may need padding before it, and so may the tapes' heap.
  [[nodiscard]] Dim least_bytes() const {
    Dim total = has_tapes_ ? alignment + tape_heap_header : 0;
    for (const Dim bytes : program_.workspace) total += bytes + alignment;
    return total;
  }

  [[nodiscard]] std::string size_parameters() const {
    return symbols_.empty() ? "void"
                            : fmt::format("int64_t {}", fmt::join(size_names_, ", int64_t "));
  }

  // In a comment, sizes go by their parameters, so that no name of the user's can end it.
  [[nodiscard]] std::string described(const Spec& spec) const {
    std::vector<std::string> sizes;
    for (const Dim size : spec.shape) {
      std::string& text = sizes.emplace_back(c_size(size, symbols_, size_names_));
      const auto same =
          std::ranges::find(symbols_, size, [](Symbol symbol) { return dim_of(symbol); });
      if (same != symbols_.end()) text = size_names_[same - symbols_.begin()];
    }
    return fmt::format("{}{{{}}}", spec.dtype, fmt::join(sizes, ", "));
  }

  [[nodiscard]] std::string parameters() const {
    std::string text = symbols_.empty() ? "" : "\n    " + size_parameters() + ',';
    const auto add = [&](const std::vector<Spec>& specs, std::string_view qualifier,
                         std::string_view side) {
      for (std::size_t i = 0; i < specs.size(); ++i)
        text += fmt::format("\n    {}{}* {}{}, /* {} */", qualifier, standard_type(specs[i].dtype),
                            side, i, described(specs[i]));
    };
    add(data_.input_specs(), "const ", "in");
    add(data_.output_specs(), "", "out");
    return text + "\n    void* workspace, size_t workspace_bytes";
  }

  [[nodiscard]] std::string size_variables(std::string_view type) const {
    std::string text;
    for (std::size_t i = 0; i < symbols_.size(); ++i)
      text += fmt::format("  const {0} size{1} = ({0}){2};\n", type, i, size_names_[i]);
    return text;
  }

  // In doubles, which do not overflow.
  [[nodiscard]] std::string workspace_function() const {
    return fmt::format(
        "\nsize_t {}_workspace_bytes({}) {{\n{}  const double bytes = {};\n"
        "  return bytes >= 0 && bytes < 0x1p53 && bytes < (double)SIZE_MAX ? (size_t)bytes : "
        "SIZE_MAX;\n}}\n",
        name_, size_parameters(), size_variables("double"), c_size(least_bytes(), symbols_));
  }

  [[nodiscard]] std::string entry() const {
    std::string text =
        fmt::format("\nint {}_run({}) {{\n{}", name_, parameters(), size_variables("i64"));
    for (std::size_t i = 0; i < symbols_.size(); ++i)
      text += fmt::format("  if (size{} < 0) return COTAN_BAD_SIZES;\n", i);
    for (const SizeCondition& condition : conditions_)
      text +=
          fmt::format("  if ({} {} 0) return COTAN_BAD_SIZES;\n", c_size(condition.size, symbols_),
                      condition.kind == SizeCondition::Kind::zero ? "!=" : "<");
    text += fmt::format("  if (workspace_bytes < {}_workspace_bytes({})) return COTAN_NO_ROOM;\n",
                        name_, fmt::join(size_names_, ", "));
    text += fmt::format("  context c = {{0, 0, {{{}}}}};\n  u8* next = (u8*)workspace;\n",
                        symbols_.empty() ? "0" : fmt::to_string(fmt::join(size_names_, ", ")));

    std::vector<std::string> buffers;
    for (std::size_t i = 0; i < data_.inputs().size(); ++i)
      buffers.push_back(fmt::format("in{}", i));
    for (std::size_t i = 0; i < data_.captures.size(); ++i)
      buffers.push_back(fmt::format("table{}", i));
    for (std::size_t i = 0; i < program_.outputs; ++i) buffers.push_back(fmt::format("out{}", i));
    const std::string align = fmt::format("  next += (0 - (uintptr_t)next) % {};\n", alignment);
    for (const Dim bytes : program_.workspace)
      text += fmt::format("{}  u8* const {} = next;\n  next += {};\n", align,
                          buffers.emplace_back(fmt::format("block{}", buffers.size())),
                          c_size(bytes, symbols_));
    if (has_tapes_)
      text += align +
              "  c.heap = (u64*)next;\n  c.heap[0] = c.heap[1] = 0;\n"
              "  c.capacity = workspace_bytes - (size_t)(next - (u8*)workspace);\n";
    return text + fmt::format("  return host(&c{}{});\n}}\n", buffers.empty() ? "" : ", ",
                              fmt::join(buffers, ", "));
  }

  const GraphData& data_;
  std::string_view name_;
  std::vector<Symbol> symbols_;
  std::vector<std::string> size_names_;
  loops::Program program_;
  std::vector<SizeCondition> conditions_;
  bool has_tapes_ = false;
};

}  // namespace
}  // namespace detail

CFiles to_c(const Graph& graph, std::string_view name, Location location) {
  const detail::CallSite site(location);
  if (!detail::is_c_name(name))
    detail::fail("to_c needs a name of a letter and then letters, digits and underscores, not {:?}",
                 name);
  if (detail::is_system_header(name))
    detail::fail("to_c needs another name, as {}.h is a header of the C library", name);
  const DefaultDevice host(cpu());
  const detail::Exporter exporter(detail::data_of(graph), name);
  return {exporter.header(), exporter.source()};
}

}  // namespace cotan
