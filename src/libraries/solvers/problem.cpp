#include "libraries/solvers/problem.hpp"

#include <cotan/debug.hpp>
#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace cotan {
namespace solvers {
namespace {

using detail::Trees;

std::string path_to(const AnyTree& tree, std::size_t leaf) {
  return tree.locate(detail::Locator::Unit::leaf, leaf).path;
}

Dim size_of(const AnyTree& tree) {
  Dim size = 0;
  for (const Array& leaf : tree.leaves) size += leaf.size();
  return size;
}

void require_leaves(std::string_view op, std::string_view what, const AnyTree& tree) {
  for (std::size_t i = 0; i < tree.leaves.size(); ++i)
    if (!tree.leaves[i].has_value())
      throw Error(fmt::format(
          "{} was given an empty Array as {}{}: it was default-constructed or moved from", op, what,
          path_to(tree, i)));
  if (size_of(tree) == 0) throw Error(fmt::format("{} needs at least one number in {}", op, what));
}

AnyTree as_floats(std::string_view op, AnyTree state) {
  require_leaves(op, "the state", state);
  for (Array& leaf : state.leaves)
    if (!is_floating(leaf.dtype())) leaf = leaf * 1.0;
  return state;
}

Trees arguments_of(AnyTree state, const List& leaves, bool takes_time) {
  std::copy_n(leaves.begin(), state.leaves.size(), state.leaves.begin());
  if (!takes_time) return {state};
  return {state, AnyTree::of(leaves.back())};
}

// Traces `f` on the state as it was given, to see what it returns and which dtype both promote to.
DType probe(std::string_view op, TreeFunction f, const AnyTree& state, const Problem::Form& form,
            AnyTree& result) {
  List examples(state.leaves.begin(), state.leaves.end());
  if (form.takes_time) examples.emplace_back(0.0);
  const Closure traced = Closure::of(examples, [&](const List& leaves) {
    result = f(arguments_of(state, leaves, form.takes_time))[0];
    const detail::CallSite site(form.location);
    require_leaves(op, "the function's result", result);
    return List(result.leaves.begin(), result.leaves.end());
  });

  std::vector<Graph::Value> values = traced.graph.outputs();
  for (std::size_t i = 0; i < state.leaves.size(); ++i) values.push_back(traced.graph.inputs()[i]);
  std::optional<DType> common;
  for (const Graph::Value& value : values)
    if (const Spec& spec = value.spec(); !spec.weak && is_floating(spec.dtype))
      common = promote_types(common.value_or(spec.dtype), spec.dtype);
  return common.value_or(form.fallback);
}

Array joined(const AnyTree& tree, DType dtype) {
  List parts;
  for (const Array& leaf : tree.leaves) parts.push_back(ravel(leaf.astype(dtype)));
  return parts.size() == 1 ? parts[0] : concatenate(parts);
}

List split_like(const AnyTree& types, const Array& vectors) {
  List leaves;
  Dim offset = 0;
  for (const Array& type : types.leaves) {
    Shape shape = vectors.shape();
    shape.erase(shape.size() - 1);
    shape.append(type.shape());
    const Dim end = offset + type.size();
    leaves.push_back(
        reshape(types.leaves.size() == 1 ? vectors : vectors(ellipsis, slice(offset, end)), shape));
    offset = end;
  }
  return leaves;
}

}  // namespace

Problem::Problem(std::string_view name, TreeFunction f, const AnyTree& state, const Form& form)
    : op(name),
      state_(as_floats(op, state)),
      given_dtype_(probe(op, f, state_, form, result_)),
      device_of_state_(state_.leaves),
      start(joined(state_, dtype())),
      function(trace(f, form, "the function's result")) {
  device_of_captures_.emplace(function.captures);
  // A plain number goes wherever the captures are.
  if (std::ranges::all_of(state_.leaves, [](const Array& leaf) { return leaf.ndim() == 0; }))
    start = start.to(default_device());
}

Closure Problem::trace(TreeFunction f, const Form& form, std::string_view what) const {
  List examples{start};
  if (form.takes_time) examples.push_back(scalar(0, dtype()));
  return Closure::of(examples, [&](const List& inputs) {
    List leaves = split_like(state_, inputs[0]);
    if (form.takes_time) leaves.push_back(inputs[1]);
    const AnyTree result = f(arguments_of(state_, leaves, form.takes_time))[0];
    const detail::CallSite site(form.location);
    return List{form.keeps_shapes ? vector_of(result, what) : joined(result, dtype())};
  });
}

Closure Problem::function_of(TreeFunction f, std::string_view what, Location location) const {
  return trace(f, {.location = location, .keeps_shapes = true}, what);
}

Array Problem::vector_of(const AnyTree& tree, std::string_view what) const {
  if (tree.structure != state_.structure)
    throw Error(fmt::format(
        "{} needs {} to be a tree like the state, but their sizes, keys or static values differ",
        op, what));
  require_leaves(op, what, tree);
  for (std::size_t i = 0; i < tree.leaves.size(); ++i)
    if (tree.leaves[i].shape() != state_.leaves[i].shape())
      throw Error(fmt::format("{0} needs {1}{2} to have the shape of the state{2}, {3}, not {4}",
                              op, what, path_to(tree, i), to_string(state_.leaves[i].shape()),
                              to_string(tree.leaves[i].shape())));
  return joined(tree, dtype());
}

AnyTree Problem::tree_like(AnyTree types, const Array& vectors) const {
  std::ranges::copy(split_like(types, vectors.astype(given_dtype_)), types.leaves.begin());
  return types;
}

Dim Problem::result_size() const { return size_of(result_); }

Limits Limits::of(const Problem& problem, const SolverOptions& options, Dim max_steps,
                  double atol_share) {
  const double rtol = options.rtol.value_or(default_tolerance(problem.dtype())),
               atol = options.atol.value_or(atol_share * rtol);
  for (const auto& [name, value] : {std::pair("rtol", rtol), std::pair("atol", atol)})
    require_option(problem.op, name, value, value >= 0 && value < infinity,
                   "finite and at least 0");
  if (const std::optional<std::int64_t> given = options.max_steps)
    require_option(problem.op, "max_steps", static_cast<double>(*given),
                   *given >= 0 && *given <= INT32_MAX, "from 0 to 2^31 - 1");
  return {rtol, atol, options.max_steps ? Dim(*options.max_steps) : max_steps};
}

Array Limits::allow(const Array& change, const Array& x) const {
  return all(abs(change) <= atol + rtol * abs(x));
}

double default_tolerance(DType dtype) { return dtype == f64 ? 1e-8 : 1e-5; }

double epsilon_of(DType dtype) {
  return dtype == f64 ? std::numeric_limits<double>::epsilon()
                      : double{std::numeric_limits<float>::epsilon()};
}

void require_option(std::string_view op, std::string_view name, double value, bool is_valid,
                    std::string_view needs) {
  if (!is_valid) throw Error(fmt::format("{} needs .{} to be {}, not {}", op, name, needs, value));
}

Array largest(const Array& x) { return amax(abs(x)); }
Array inner(const Array& a, const Array& b) { return sum(a * b); }
Array all_finite(const Array& x) { return all(isfinite(x)); }

Array first_of(std::initializer_list<std::pair<Array, SolverStatus>> endings) {
  Array status = scalar(static_cast<int>(SolverStatus::step_limit), i32);
  for (auto ending = std::rbegin(endings); ending != std::rend(endings); ++ending)
    status = where(ending->first, static_cast<int>(ending->second), status);
  return status;
}

}  // namespace solvers

Array operator==(const Array& status, SolverStatus wanted) {
  return equal(status, static_cast<int>(wanted));
}

Array operator!=(const Array& status, SolverStatus wanted) { return !(status == wanted); }

void detail::require_converged(const Array& status, const Array& steps, Location location) {
  const CallSite site(location);
  debug::check(
      status != SolverStatus::step_limit,
      "the solver reached its limit of {} steps. Raise .max_steps, or loosen the tolerance",
      amax(steps));
  debug::check(status != SolverStatus::stalled,
               "the solver stalled: it found no step that helps. Start it elsewhere, or loosen the "
               "tolerance");
  debug::check(status != SolverStatus::not_finite, "the solver met NaN or an infinity");
}

}  // namespace cotan
