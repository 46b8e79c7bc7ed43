#include "fuzz/program.hpp"

#include <fmt/ranges.h>
#include "graph/trace.hpp"

namespace cotan::test::fuzz {
namespace {

Arrays run_block(const Block& block, const Arrays& inputs, Arrays& values, const Manner& manner) {
  const auto define = [&](const std::vector<Id>& ids, const Arrays& arrays) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      values[ids[i]] = arrays.at(i);
      if (manner.watch) manner.watch(ids[i], arrays[i]);
    }
  };
  define(block.inputs, inputs);
  for (const Step& step : block.steps) define(step.results, run(step, values, manner));
  Arrays outputs;
  for (const Id id : block.outputs) outputs.push_back(values[id]);
  return outputs;
}

// With no steps or lanes, plain C++ could not tell the types of what it stacks.
bool stacks_nothing(const Step& step, const Operands& operands, const Arrays& carries) {
  const Form form = step.operation->form;
  return (form == Form::scan && operands.a.shape(0) == 0) ||
         (form == Form::lanes && carries[0].shape(step.settings.axis) == 0);
}

std::string name_of(Id id) { return fmt::format("v{}", id); }

std::string list_of(const std::vector<Id>& ids) {
  std::vector<std::string> names;
  for (const Id id : ids) names.push_back(name_of(id));
  return fmt::format("Arrays{{{}}}", fmt::join(names, ", "));
}

std::string literal_of(Real x, DType dtype) {
  if (!is_floating(dtype)) return fmt::format("{:.0f}{}", x, dtype == u64 ? "u" : "");
  if (std::isnan(x)) return std::signbit(x) ? "-NAN" : "NAN";
  if (std::isinf(x)) return x < 0 ? "-INFINITY" : "INFINITY";
  const std::string digits = dtype == f64 ? fmt::format("{}", static_cast<double>(x))
                                          : fmt::format("{}", static_cast<float>(x));
  return digits.find_first_of(".e") == digits.npos ? digits + ".0" : digits;
}

// A long array repeats its first elements, and so may differ from the one that failed.
std::string literal_of(const Array& x) {
  constexpr std::size_t most_listed = 40;
  const std::vector<Real> values = to_host(is_floating(x.dtype()) ? x.astype(f64) : x).values;
  std::vector<std::string> listed;
  for (std::size_t i = 0; i < std::min(values.size(), most_listed); ++i)
    listed.push_back(literal_of(values[i], x.dtype()));
  const std::string dtype = x.dtype() == bool_ ? "bool_" : std::string(to_string(x.dtype()));
  if (values.empty()) return fmt::format("zeros({}, {})", to_string(x.shape()), dtype);
  return fmt::format("array({{{}}}, {}){}.reshape({})", fmt::join(listed, ", "), dtype,
                     values.size() > most_listed
                         ? fmt::format("(arange({}) % {})", values.size(), most_listed)
                         : "",
                     to_string(x.shape()));
}

std::string expression_of(const Step& step) {
  const Settings& s = step.settings;
  std::map<std::string_view, std::string> words{
      {"axis", std::to_string(s.axis)},
      {"other", std::to_string(s.other)},
      {"axes", fmt::format("{{{}}}", fmt::join(s.axes, ", "))},
      {"order", fmt::format("{{{}}}", fmt::join(s.order, ", "))},
      {"slices", step.slices_text},
      {"few", std::to_string(s.few)},
      {"flag", s.flag ? "true" : "false"},
      {"number", fmt::format("({})", literal_of(s.number, f64))},
      {"type", s.type == bool_ ? "bool_" : std::string(to_string(s.type))},
      {"carries", list_of(step.carries)},
      {"body", fmt::format("f{}", step.results[0])},
      {"second", fmt::format("g{}", step.results[0])}};
  for (const auto& [role, id] : step.operands) words[role->name] = name_of(id);
  return respelled(step.operation->text, [&](std::string_view word) {
    return words.contains(word) ? words[word] : std::string(word);
  });
}

void print_function(const std::string& name, const Block& block, const std::string& indent,
                    std::string& text) {
  const auto line = [&](const std::string& statement) { text += indent + "  " + statement + '\n'; };
  const auto unpack = [&](const std::vector<Id>& ids, const std::string& list) {
    for (std::size_t i = 0; i < ids.size(); ++i)
      line(fmt::format("const Array {} = {}[{}];", name_of(ids[i]), list, i));
  };
  text += fmt::format("{}const auto {} = [&](const Arrays& in) {{\n", indent, name);
  unpack(block.inputs, "in");
  for (const Step& step : block.steps) {
    const Id first = step.results[0];
    for (std::size_t k = 0; k < step.regions.size(); ++k)
      print_function(fmt::format("{}{}", "fg"[k], first), step.regions[k], indent + "  ", text);
    if (step.regions.empty() || step.operation->text.starts_with("jvp")) {
      line(fmt::format("const Array {} = {};", name_of(first), expression_of(step)));
      continue;
    }
    line(fmt::format("const Arrays r{} = {};", first, expression_of(step)));
    unpack(step.results, fmt::format("r{}", first));
  }
  line(fmt::format("return {};", list_of(block.outputs)));
  text += indent + "};\n";
}

bool holds_large_integer(const Array& x) {
  if (!x.has_value() || is_floating(x.dtype())) return false;
  const Array known = detail::try_stored(x);
  return known.has_value() && std::ranges::any_of(known.to_vector<double>(), [](double element) {
           return std::abs(element) > 0x1p24;
         });
}

}  // namespace

Arrays run(const Step& step, Arrays& values, const Manner& manner) {
  const Operation& operation = *step.operation;
  const auto disturbed = [&](Arrays arrays) {
    if (manner.disturb && operation.rounds)
      for (Array& x : arrays) x = manner.disturb(x);
    return arrays;
  };
  Operands operands;
  for (const auto& [role, id] : step.operands) operands.*role->member = disturbed({values[id]})[0];
  Regions regions;
  for (const Id id : step.carries) regions.carries.push_back(disturbed({values[id]})[0]);

  Manner inner = manner;
  inner.is_plain &= !stacks_nothing(step, operands, regions.carries);
  const auto function_of = [&](const Block& block) -> Function {
    return [&](const Arrays& in) { return disturbed(run_block(block, in, values, inner)); };
  };
  if (!step.regions.empty()) {
    regions.body = function_of(step.regions.front());
    regions.second = function_of(step.regions.back());
  }
  const Operation::Code code = inner.is_plain && operation.plain ? operation.plain : operation.code;
  Arrays results = code(operands, step.settings, regions);
  // Large integers round as they become floats, which only their own noise shows if they cancel.
  if (manner.disturb && operation.rounds && step.regions.empty() &&
      is_floating(results[0].dtype()) && holds_large_integer(operands.a)) {
    operands.a = manner.disturb(operands.a.astype(results[0].dtype()));
    results = code(operands, step.settings, regions);
  }
  return disturbed(results);
}

Arrays run(const Program& program, const Arrays& inputs, const Manner& manner) {
  const DefaultDtypes defaults(program.has_wide_defaults ? f64 : f32,
                               program.has_wide_defaults ? i64 : i32);
  Arrays values(program.id_count);
  return run_block(program.main, inputs, values, manner);
}

bool Program::mentions(std::string_view word) const {
  bool is_found = false;
  for_each_step(
      main, [&](const Step& step) { is_found |= step.operation->text.find(word) != word.npos; });
  return is_found;
}

std::string to_cpp(const Program& program) {
  std::string text = "using Arrays = std::vector<Array>;\n";
  if (program.has_wide_defaults) text += "set_default_dtypes(f64, i64);\n";
  std::vector<std::string> inputs;
  for (const Array& input : program.inputs) inputs.push_back(literal_of(input));
  text += fmt::format("const Arrays inputs{{{}}};\n", fmt::join(inputs, ",\n                    "));
  print_function("program", program.main, "", text);
  return text;
}

}  // namespace cotan::test::fuzz
