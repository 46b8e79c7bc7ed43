#include "libraries/solvers/closure.hpp"

#include <cotan/custom.hpp>
#include <cotan/elementwise.hpp>
#include <cotan/jvp.hpp>
#include <cotan/vmap.hpp>

namespace cotan::solvers {
namespace {

bool holds_floats(const Array& array) { return is_floating(array.dtype()); }

List floats_among(List arrays) {
  std::erase_if(arrays, std::not_fn(holds_floats));
  return arrays;
}

List with_floats(List arrays, const List& floats) {
  auto next = floats.begin();
  for (Array& array : arrays)
    if (holds_floats(array)) array = *next++;
  return arrays;
}

// These two keep `jvp` and `vjp` to one instantiation each.
using ListFunction = FunctionRef<List(const List&)>;

List push_through(ListFunction f, const List& point, const List& tangents) {
  return jvp(f, point, tangents).second;
}

std::pair<List, List> pull_through(ListFunction f, const List& point, const List& cotangents) {
  const auto [results, pullback] = vjp(f, point);
  return {results, pullback(cotangents)};
}

auto on_lists(VectorFunction f) {
  return [f](const List& x) { return List{f(x[0])}; };
}

Closure capturing(const Closure& f, const List& floats) {
  return {{f.graph, with_floats(f.captures, floats)}};
}

}  // namespace

Closure Closure::of(const List& examples, FunctionRef<List(const List&)> f) {
  return {detail::open_captures(detail::record_graph(examples, [&](std::span<const Array> inputs) {
    return detail::Arrays(f({inputs.begin(), inputs.end()}));
  }))};
}

Closure Closure::of(const Array& example, VectorFunction f) {
  return of(List{example}, on_lists(f));
}

List Closure::apply(List arguments) const {
  arguments.insert(arguments.end(), captures.begin(), captures.end());
  return graph.evaluate(arguments);
}

Closure Closure::frozen() const { return {{graph, without_derivatives(captures)}}; }

List Closure::push(const List& arguments, const List& tangents) const {
  return push_into([&](const Closure& f) { return f.apply(arguments); }, tangents);
}

List Closure::push_into(FunctionRef<List(const Closure&)> use, const List& tangents) const {
  const auto of_floats = [&](const List& floats) { return use(capturing(*this, floats)); };
  return push_through(of_floats, floats_among(captures), floats_among(tangents));
}

List Closure::pull(const List& arguments, const List& cotangents) const {
  const auto of_floats = [&](const List& floats) {
    return capturing(*this, floats).apply(arguments);
  };
  return with_floats(captures, pull_through(of_floats, floats_among(captures), cotangents).second);
}

List without_derivatives(List arrays) {
  for (Array& array : arrays)
    if (holds_floats(array)) array = stop_gradient(array);
  return arrays;
}

Array derivative_along(VectorFunction f, const Array& x, const Array& direction) {
  return push_through(on_lists(f), {x}, {direction})[0];
}

std::pair<Array, Array> value_and_pulled(VectorFunction f, const Array& x, const Array& weights) {
  const auto [values, pulled] = pull_through(on_lists(f), {x}, {weights});
  return {values[0], pulled[0]};
}

Array jacobian_at(VectorFunction f, const Array& x) {
  const auto column = [&](const Array& unit) { return derivative_along(f, x, unit); };
  return vmap(column, {.out = 1})(eye(x.size(), x.dtype()));
}

List with_tangents(const List& values, const Closure& f, const TangentRule& rule,
                   const List& extras) {
  const auto unchanged = [](const List& found, const List&, const List&) { return found; };
  const auto dual = [graph = f.graph, rule](const List& found, const List& captures,
                                            const List& others, const List&, const List& tangents,
                                            const List&) {
    const Closure again{{graph, captures}};
    const List attached = with_tangents(found, again, rule, others);  // for the next order
    return std::pair{attached, rule(attached, again, tangents, others)};
  };
  return custom_jvp(unchanged, dual)(values, f.captures, extras);
}

List as_if_computed(const List& values, FunctionRef<List()> compute) {
  return with_tangents(values, Closure::of(List(), [&](const List&) { return compute(); }),
                       [](const List&, const Closure& f, const List& tangents, const List&) {
                         return f.push({}, tangents);
                       });
}

}  // namespace cotan::solvers
