// A sparse derivative is a batch of directional derivatives, one for each colour, and a gather that
// picks the entries out of them.
#include "libraries/sparse/coloring.hpp"

#include <cotan/cotan.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace cotan {
namespace detail {

struct SparsePlan {
  SparseKind kind;
  std::vector<Spec> arguments;
  DType dtype;
  // From the arguments and a direction to a vector. Only a mode that has colours need be there.
  std::optional<cotan::Graph> forward = {}, reverse = {};
  Compression compression = {};
  SparsityPattern pattern = {};
  std::vector<std::int64_t> places = {};  // of each entry, in the forward and then reverse results
};

namespace {

using List = std::vector<Array>;
using VectorFunction = FunctionRef<Array(const Array& x, std::span<const Array> parameters)>;

std::string_view name_of(SparseKind kind) {
  return kind == SparseKind::jacobian ? "sparse_jacobian" : "sparse_hessian";
}

void require_fixed_size(SparseKind kind, std::string_view what, const Spec& spec) {
  if (!std::ranges::all_of(spec.shape, &Dim::is_constant))
    throw Error(
        fmt::format("{} needs sizes that are numbers, as a pattern is for one size, but {} is {}",
                    name_of(kind), what, cotan::to_string(spec)));
}

void require_results(SparseKind kind, const std::vector<cotan::Graph::Value>& results) {
  if (results.empty())
    throw Error(fmt::format("{} needs a function that returns an array", name_of(kind)));
  for (const cotan::Graph::Value& result : results) {
    require_fixed_size(kind, "the result", result.spec());
    if (!is_floating(result.spec().dtype))
      throw Error(fmt::format("{} needs a function that returns floats, not {}", name_of(kind),
                              cotan::to_string(result.spec())));
  }
  if (kind == SparseKind::hessian && (results.size() > 1 || !results[0].spec().shape.empty()))
    throw Error(fmt::format(
        "sparse_hessian needs a function that returns one scalar, not {}. Sum it, or weight its "
        "elements by a further argument",
        results.size() > 1 ? "several arrays" : cotan::to_string(results[0].spec())));
}

Array flattened(List arrays) {
  for (Array& array : arrays) array = ravel(array);
  return concatenate(arrays);
}

// The graph of `derivative(f, x, direction)`.
template <class Derivative>
cotan::Graph record_linear(VectorFunction f, const std::vector<Spec>& arguments,
                           const Spec& direction, Derivative derivative) {
  List examples;
  for (const Spec& spec : arguments) examples.push_back(placeholder(spec));
  examples.push_back(placeholder(direction));
  return record_graph(examples, [&](std::span<const Array> in) {
    const auto of_x = [&](const Array& x) { return f(x, in.subspan(1, in.size() - 2)); };
    return Arrays{derivative(of_x, in[0], in.back())};
  });
}

// A foreign function's rule may serve one mode only. If neither works, the second says why.
void find_pattern_and_colors(SparsePlan& plan, VectorFunction f, Dim rows, Location location) {
  const Spec& x = plan.arguments[0];
  const auto record_forward = [&] {
    plan.forward = record_linear(f, plan.arguments, x, [&](auto g, Array at, Array direction) {
      return cotan::jvp(g, at, direction, location).second;
    });
  };
  const auto record_reverse = [&] {
    plan.reverse = record_linear(
        f, plan.arguments, {plan.dtype, {rows}}, [&](auto g, Array at, Array direction) {
          return cotan::vjp(g, at, {}, {}, {}, {}, {}, location).second(direction, location);
        });
  };
  const auto succeeds = [](const auto& record) {
    try {
      record();
      return true;
    } catch (const Error&) {
      return false;
    }
  };

  if (!succeeds(record_forward)) {
    record_reverse();
    plan.pattern = transposed(linear_pattern(*plan.reverse));
    plan.compression = compress(plan.pattern, Modes::reverse);
    return;
  }
  plan.pattern = linear_pattern(*plan.forward);
  plan.compression = compress(plan.pattern, Modes::both);
  if (plan.compression.reverse.count > 0 && !succeeds(record_reverse))
    plan.compression = compress(plan.pattern, Modes::forward);
}

std::vector<std::int64_t> places_of(const SparsityPattern& pattern, const Compression& by) {
  std::vector<std::int64_t> places(pattern.size());
  const std::int64_t first_reverse = by.forward.count * pattern.rows;
  for (std::size_t entry = 0; entry < places.size(); ++entry) {
    const std::int64_t row = pattern.row_indices[entry], column = pattern.column_indices[entry];
    places[entry] = by.is_reverse(row, column)
                        ? first_reverse + by.reverse.colors[row] * pattern.columns + column
                        : by.forward.colors[column] * pattern.rows + row;
  }
  return places;
}

// Long code on tiny values compiles quickly while they stay in registers. If a lane for each colour
// would push many of them out, a loop over the colours keeps the code as it was written. But a loop
// around many kernels is slower still to compile.
bool is_better_in_a_loop(const cotan::Graph& linear, std::int64_t colors) {
  constexpr std::int64_t most_in_registers = 9, most_pushed_out = 256, most_kernels = 64;
  std::int64_t pushed_out = 0, kernels = 0;
  for (const cotan::Graph::Node& node : linear.nodes()) {
    std::int64_t size = 0;
    for (const cotan::Graph::Value& result : node.results())
      size = std::max(size, result.spec().shape.count().value());
    if (size <= most_in_registers)
      pushed_out += size * colors > most_in_registers ? 1 : 0;
    else if (node.name() != "update")  // which is done in place
      ++kernels;
  }
  return pushed_out > most_pushed_out && kernels <= most_kernels;
}

// For each colour in turn, the derivative along the sum of its unit vectors.
Array compressed(const cotan::Graph& linear, const Coloring& coloring, const List& arguments,
                 Location location) {
  const Spec direction = linear.inputs().back().spec();
  // Colours are floats while those are exact, as integers make long scalar code slow to compile.
  const std::vector<std::int32_t>& own = coloring.colors;
  const Array colors = coloring.count <= 1 << 24
                           ? array(std::vector<float>(own.begin(), own.end()), direction.shape)
                           : array(own, direction.shape);
  const auto along = [&](const Array& color) {
    List inputs = arguments;
    inputs.push_back((colors == color).astype(direction.dtype));
    return linear.evaluate(inputs, location)[0];
  };
  VmapOptions options;
  if (default_device() == cpu() && is_better_in_a_loop(linear, coloring.count)) options.chunk = 1;
  return ravel(vmap(along, options, location)(arange(coloring.count, colors.dtype())));
}

// A scalar may be a C++ number, which adapts, so its dtype is left to the graph to check.
void require_arguments(const SparsePlan& plan, const List& arguments) {
  if (arguments.size() != plan.arguments.size())
    throw Error(fmt::format("this {} was made for {} arguments, and is called with {}",
                            name_of(plan.kind), plan.arguments.size(), arguments.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Spec &wanted = plan.arguments[i], given{arguments[i].dtype(), arguments[i].shape()};
    if (given.shape != wanted.shape || (given.dtype != wanted.dtype && !given.shape.empty()))
      throw Error(fmt::format("this {} was made for {} as argument {}, and is called with {}",
                              name_of(plan.kind), cotan::to_string(wanted), i,
                              cotan::to_string(given)));
  }
}

}  // namespace

std::vector<Array> sparse_placeholders(SparseKind kind, std::span<const Example> arguments) {
  const CallSite site(arguments[0].location);
  const Spec& x = arguments[0].spec;
  if (!is_floating(x.dtype))
    throw Error(fmt::format("{} needs floats as argument 0, not {}. Convert it with astype",
                            name_of(kind), cotan::to_string(x)));
  const DType dtype = placeholder(x).dtype();
  List placeholders;
  for (const Example& argument : arguments) {
    const Spec& spec = argument.spec;
    require_fixed_size(kind, fmt::format("argument {}", placeholders.size()), spec);
    const bool adapts = spec.weak && is_floating(spec.dtype);
    placeholders.push_back(placeholder({adapts ? dtype : spec.dtype, spec.shape}));
  }
  return placeholders;
}

std::shared_ptr<const SparsePlan> plan_sparse(SparseKind kind, const cotan::Graph& function,
                                              Location location) {
  const CallSite site(location);
  require_results(kind, function.outputs());
  const auto f = [&](const Array& x, std::span<const Array> parameters) {
    const auto results = [&](const Array& at) {
      List inputs{at};
      inputs.insert(inputs.end(), parameters.begin(), parameters.end());
      return function.evaluate(inputs, location);
    };
    if (kind == SparseKind::jacobian) return flattened(results(x));
    return ravel(grad([&](const Array& at) { return results(at)[0]; }, location)(x));
  };

  SparsePlan plan{kind};
  for (const cotan::Graph::Value& input : function.inputs()) plan.arguments.push_back(input.spec());
  Spec result = {plan.arguments[0].dtype, {plan.arguments[0].shape.count()}};
  if (kind == SparseKind::jacobian) {
    List examples;
    for (const cotan::Graph::Value& output : function.outputs())
      examples.push_back(placeholder(output.spec()));
    result = make_graph(flattened, examples).outputs()[0].spec();
  }
  plan.dtype = result.dtype;
  find_pattern_and_colors(plan, f, result.shape[0], location);
  plan.places = places_of(plan.pattern, plan.compression);
  return std::make_shared<const SparsePlan>(std::move(plan));
}

}  // namespace detail

using namespace detail;

const SparsityPattern& SparseDerivative::pattern() const { return plan_->pattern; }
std::int64_t SparseDerivative::colors() const { return plan_->compression.count(); }

SparseDerivative SparseDerivative::lower_triangle() const {
  const SparsityPattern& whole = plan_->pattern;
  SparsePlan plan = *plan_;
  SparsityPattern& lower = plan.pattern = {whole.rows, whole.columns};
  for (std::int64_t row = 0; row < whole.rows; ++row) {
    for (std::int64_t entry = whole.row_starts[row]; entry < whole.row_starts[row + 1]; ++entry) {
      if (whole.column_indices[entry] > row) break;
      lower.row_indices.push_back(row);
      lower.column_indices.push_back(whole.column_indices[entry]);
    }
    lower.row_starts.push_back(lower.size());
  }
  plan.places = places_of(lower, plan.compression);
  return SparseDerivative(std::make_shared<const SparsePlan>(std::move(plan)));
}

Array SparseDerivative::evaluate(const std::vector<Array>& arguments, Location location) const {
  const CallSite site(location);
  const SparsePlan& plan = *plan_;
  const DefaultDevice device(arguments);
  require_arguments(plan, arguments);
  if (plan.places.empty()) return zeros({0}, plan.dtype);

  List parts;
  if (const Coloring& columns = plan.compression.forward; columns.count > 0)
    parts.push_back(compressed(*plan.forward, columns, arguments, location));
  if (const Coloring& rows = plan.compression.reverse; rows.count > 0)
    parts.push_back(compressed(*plan.reverse, rows, arguments, location).astype(plan.dtype));
  const Array results = concatenate(parts);

  // Narrow indices are read faster, and clipping spares a GPU the wait for an index check.
  const Array places =
      std::in_range<std::int32_t>(results.size().value())
          ? array(std::vector<std::int32_t>(plan.places.begin(), plan.places.end()))
          : array(plan.places);
  return take(results, places, 0, {.mode = OutOfRange::clip});
}

}  // namespace cotan
