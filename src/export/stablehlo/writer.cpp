#include "export/stablehlo/writer.hpp"

#include "core/scalar.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace cotan::detail::hlo {
namespace {

std::string type_text(const Spec& spec) {
  std::string text = "tensor<";
  for (const Dim size : spec.shape) text += fmt::format("{}x", size.value());
  if (spec.dtype == bool_) return text + "i1>";
  if (is_unsigned_integer(spec.dtype)) return text + fmt::format("ui{}>", 8 * itemsize(spec.dtype));
  return text + fmt::format("{}>", spec.dtype);
}

template <class List, class Show>
std::string separated(const List& items, Show show) {
  std::string text;
  for (const auto& item : items) (text += text.empty() ? "" : ", ") += show(item);
  return text;
}

std::string hexadecimal(std::span<const std::byte> bytes) {
  std::string text = "\"0x";
  text.reserve(2 * bytes.size() + 4);
  for (const std::byte byte : bytes)
    for (const int digit : {std::to_integer<int>(byte) / 16, std::to_integer<int>(byte) % 16})
      text += "0123456789ABCDEF"[digit];
  return text + '"';
}

std::string dense_value(std::string_view elements, const Spec& spec) {
  return fmt::format("value = dense<{}> : {}", spec.shape.contains(0) ? "" : elements,
                     type_text(spec));
}

}  // namespace

std::vector<Spec> specs_of_tensors(const Tensors& tensors) {
  std::vector<Spec> specs;
  for (const Tensor& tensor : tensors) specs.push_back(tensor.spec());
  return specs;
}

std::string listed(const Ints& numbers) {
  return separated(numbers, [](std::int64_t number) { return std::to_string(number); });
}

std::string int_array(const Ints& numbers) {
  return numbers.empty() ? "array<i64>" : fmt::format("array<i64: {}>", listed(numbers));
}

Ints ints_of(const Shape& shape) {
  Ints sizes;
  for (const Dim size : shape) sizes.push_back(size.value());
  return sizes;
}

std::string padding_table(const Ints& amounts) {
  std::string rows;
  for (std::size_t i = 0; i < amounts.size(); i += 2)
    rows += fmt::format("{}[{}, {}]", i == 0 ? "" : ", ", amounts[i], amounts[i + 1]);
  return fmt::format("padding = dense<[{}]> : tensor<{}x2xi64>", rows, amounts.size() / 2);
}

Tensor Writer::fresh(const Spec& spec) {
  return {fmt::format("%v{}", count_++), spec.dtype, spec.shape};
}

std::pair<std::string, std::string> Writer::block(std::span<const Spec> arguments, Body body,
                                                  std::string_view terminator) {
  Tensors parameters;
  for (const Spec& spec : arguments) parameters.push_back(fresh(spec));
  std::string outer = std::exchange(text_, "");
  indent_ += "  ";
  op_with_regions(terminator, body(parameters), {}, "", {});
  indent_.resize(indent_.size() - 2);
  return {
      separated(parameters, [](const Tensor& x) { return x.name + ": " + type_text(x.spec()); }),
      std::exchange(text_, std::move(outer))};
}

std::string Writer::module(std::span<const Spec> inputs, Body body) {
  Tensors results;
  const auto [parameters, lines] =
      block(inputs, [&](const Tensors& in) { return results = body(in); }, "func.return");
  return fmt::format("module @cotan {{\n  func.func public @main({}) -> ({}) {{\n{}  }}\n}}\n",
                     parameters, separated(specs_of_tensors(results), type_text), lines);
}

std::string Writer::region(std::span<const Spec> arguments, Body body) {
  const auto [parameters, lines] = block(arguments, body, "return");
  return fmt::format("{{\n{0}^bb0({1}):\n{2}{0}}}", indent_, parameters, lines);
}

Tensors Writer::op_with_regions(std::string_view name, const Tensors& operands,
                                std::span<const Spec> results, std::string_view attributes,
                                const std::vector<std::string>& regions) {
  const auto name_of = [](const Tensor& x) { return x.name; };
  Tensors made;
  for (const Spec& spec : results) made.push_back(fresh(spec));
  text_ += fmt::format("{}{}{}\"{}{}\"({})", indent_, separated(made, name_of),
                       made.empty() ? "" : " = ",
                       name.find('.') == std::string_view::npos ? "stablehlo." : "", name,
                       separated(operands, name_of));
  if (!regions.empty()) text_ += fmt::format(" ({})", fmt::join(regions, ", "));
  if (!attributes.empty()) text_ += fmt::format(" {{{}}}", attributes);
  text_ += fmt::format(" : ({}) -> ({})\n", separated(specs_of_tensors(operands), type_text),
                       separated(results, type_text));
  return made;
}

Tensor Writer::op(std::string_view name, const Tensors& operands, const Spec& result,
                  std::string_view attributes) {
  return op_with_regions(name, operands, {&result, 1}, attributes, {})[0];
}

Tensor Writer::map(std::string_view name, const Tensors& operands) {
  return op(name, operands, operands.back().spec());
}

Tensor Writer::constant(Scalar value, DType dtype, const Shape& shape) {
  alignas(8) std::byte bytes[8];
  store_scalar(bytes, dtype, 0, value);
  const std::string element = dtype == bool_ ? (as<bool>(value) ? "true" : "false")
                              : dtype == i64 ? std::to_string(as<std::int64_t>(value))
                                             : hexadecimal({bytes, itemsize(dtype)});
  return op("constant", {}, {dtype, shape}, dense_value(element, {dtype, shape}));
}

Tensor Writer::constant(const Array& stored) {
  // How MLIR packs bools has changed between its versions.
  const Spec& spec = spec_of(stored);
  const Spec held{spec.dtype == bool_ ? u8 : spec.dtype, spec.shape};
  const std::string elements = hexadecimal({node_of(stored).data, byte_size(spec)});
  return convert(op("constant", {}, held, dense_value(elements, held)), spec.dtype);
}

Tensor Writer::iota(DType dtype, const Shape& shape, std::size_t axis) {
  return op("iota", {}, {dtype, shape}, fmt::format("iota_dimension = {} : i64", axis));
}

Tensor Writer::reshape(const Tensor& x, const Shape& shape) {
  return x.shape == shape ? x : op("reshape", {x}, {x.dtype, shape});
}

Tensor Writer::broadcast(const Tensor& x, const Shape& shape,
                         std::optional<std::size_t> first_axis) {
  if (x.shape == shape) return x;
  Ints axes = first_axes(x.shape.size());
  for (std::int64_t& axis : axes)
    axis += static_cast<std::int64_t>(first_axis.value_or(shape.size() - x.shape.size()));
  return op("broadcast_in_dim", {x}, {x.dtype, shape}, "broadcast_dimensions = " + int_array(axes));
}

Tensor Writer::transpose(const Tensor& x, const Ints& order) {
  Shape shape;
  for (const std::int64_t axis : order) shape.push_back(x.shape[axis]);
  return op("transpose", {x}, {x.dtype, shape}, "permutation = " + int_array(order));
}

Tensor Writer::slice(const Tensor& x, const Ints& starts, const Ints& limits, const Ints& steps) {
  Shape shape;
  for (std::size_t i = 0; i < starts.size(); ++i)
    shape.push_back((limits[i] - starts[i] + steps[i] - 1) / steps[i]);
  if (shape == x.shape) return x;
  return op("slice", {x}, {x.dtype, shape},
            fmt::format("start_indices = {}, limit_indices = {}, strides = {}", int_array(starts),
                        int_array(limits), int_array(steps)));
}

Tensor Writer::concatenate(const Tensors& parts, std::size_t axis) {
  Spec whole = parts[0].spec();
  for (std::size_t i = 1; i < parts.size(); ++i) whole.shape[axis] += parts[i].shape[axis];
  return op("concatenate", parts, whole, fmt::format("dimension = {} : i64", axis));
}

Tensor Writer::convert(const Tensor& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (dtype == bool_) return compare(x, "NE", like(0, x));
  // XLA turns a product with a converted bool into a choice, in which infinity times 0 is 0.
  if (x.dtype == bool_ && is_floating(dtype)) return convert(convert(x, u8), dtype);
  if (!is_floating(x.dtype) || is_floating(dtype)) return op("convert", {x}, {dtype, x.shape});
  // StableHLO leaves open what becomes of a float that does not fit.
  const Tensor wide = is_half(x.dtype) ? convert(x, f32) : x;
  Tensor whole = op("convert", {wide}, {dtype, x.shape});
  for (const auto& [direction, limit] : {std::pair{"LE", lowest(dtype)}, {"GE", highest(dtype)}}) {
    const Tensor is_beyond = compare(wide, direction, like(limit, wide));
    whole = select(is_beyond, like(limit, whole), whole);
  }
  const Tensor is_number = compare(wide, "EQ", wide);
  return select(is_number, whole, like(0, whole));
}

Tensor Writer::bitcast(const Tensor& x, DType dtype) {
  return x.dtype == dtype ? x : op("bitcast_convert", {x}, {dtype, x.shape});
}

Tensor Writer::compare(const Tensor& a, std::string_view direction, const Tensor& b,
                       bool in_total_order) {
  return op(
      "compare", {a, b}, {bool_, a.shape},
      fmt::format("comparison_direction = #stablehlo<comparison_direction {}>{}", direction,
                  in_total_order ? ", compare_type = #stablehlo<comparison_type TOTALORDER>" : ""));
}

Tensor Writer::select(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return map("select", {condition, a, b});
}

Tensor Writer::combine(loops::Reduction reduction, const Tensor& a, const Tensor& b) {
  constexpr std::string_view of_numbers[] = {"add", "multiply", "minimum", "maximum"};
  constexpr std::string_view of_bools[] = {"or", "and", "and", "or"};
  Tensor result =
      map((a.dtype == bool_ ? of_bools : of_numbers)[static_cast<int>(reduction)], {a, b});
  // XLA's CPU library, which takes the large reductions, skips NaN in a minimum or a maximum.
  if (is_floating(a.dtype) &&
      (reduction == loops::Reduction::min || reduction == loops::Reduction::max))
    for (const Tensor& x : {a, b}) result = select(compare(x, "NE", x), x, result);
  return result;
}

std::string Writer::combiner(loops::Reduction reduction, DType dtype) {
  const Spec scalars[] = {{dtype}, {dtype}};
  return region(scalars,
                [&](const Tensors& in) { return Tensors{combine(reduction, in[0], in[1])}; });
}

Tensor Writer::identity(loops::Reduction reduction, DType dtype) {
  const Scalar identities[] = {0, 1, highest(dtype), lowest(dtype)};
  return constant(identities[static_cast<int>(reduction)], dtype);
}

Tensor Writer::reduce(loops::Reduction reduction, const Tensor& x, const Ints& axes) {
  if (axes.empty()) return x;
  Spec result{x.dtype};
  for (const std::int64_t axis : first_axes(x.shape.size()))
    if (!axes.contains(axis)) result.shape.push_back(x.shape[axis]);
  const Tensor start = identity(reduction, x.dtype);
  return op_with_regions("reduce", {x, start}, {&result, 1}, "dimensions = " + int_array(axes),
                         {combiner(reduction, x.dtype)})[0];
}

Tensors Writer::while_loop(const Tensors& state, FunctionRef<Tensor(const Tensors&)> goes_on,
                           Body step) {
  const std::vector<Spec> specs = specs_of_tensors(state);
  return op_with_regions("while", state, specs, "",
                         {region(specs, [&](const Tensors& in) { return Tensors{goes_on(in)}; }),
                          region(specs, step)});
}

}  // namespace cotan::detail::hlo
