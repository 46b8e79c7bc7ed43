#include "libraries/prob/model/data_work.hpp"
#include "libraries/prob/model/layout.hpp"

#include <cotan/prob/log_density.hpp>

namespace cotan::prob {

using namespace impl;

struct LogDensity::Parts {
  Program program;
  Layout layout;
  std::int64_t dim;
  std::function<Array(const Array&)> function = {};

  Array checked(const Array& coordinates) const {
    if (coordinates.shape() != Shape{dim})
      fail("this log density takes a vector of {} coordinates, not the shape {}", dim,
           cotan::to_string(coordinates.shape()));
    return coordinates.astype(f64);
  }
};

LogDensity::LogDensity(const Program& program, Location location) {
  const CallSite site(location);
  const ModelDefaults defaults;
  const Outline outline(program);
  Parts parts{program, outline.state, dimension_of(outline.state, "LogDensity")};
  parts.function = [program, layout = outline.state](const Array& coordinates) {
    return add_up(run_at_coordinates(program, layout, coordinates)).log_joint().astype(f64);
  };
  // Inside a transform, the data may be traced itself.
  if (!outline.is_dynamic && detail::current_trace() == 0) {
    const Graph graph = without_data_work(make_graph(parts.function, Spec{f64, {parts.dim}}));
    parts.function = jit(
        [graph](const Array& coordinates) { return graph.evaluate({coordinates}, Location())[0]; },
        location);
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Array LogDensity::operator()(const Array& coordinates) const {
  return parts_->function(parts_->checked(coordinates));
}

std::int64_t LogDensity::dim() const { return parts_->dim; }

Values LogDensity::constrain(Operand coordinates) const {
  const CallSite site(coordinates.location);
  Values values;
  for (const Statement& each :
       run_at_coordinates(parts_->program, parts_->layout, parts_->checked(coordinates.array)))
    if (each.is_unknown() || each.kind == Statement::Kind::record) values[each.name] = each.value;
  return values;
}

Array LogDensity::unconstrain(const Values& values, Location location) const {
  const CallSite site(location);
  List coordinates;
  const auto take = [&](Statement& each) {
    const auto found = values.find(each.name);
    if (found == values.end()) fail("there is no value for the unknown {:?}", each.name);
    each.take_given(found->second.astype(f64));
    if (const auto fault = known_fault_of(each)) throw Error(*fault);
    coordinates.push_back(each.support.unconstrain(each.value));
  };
  (void)run_model(parts_->program, {.unknown = take});
  return parts_->checked(flattened(coordinates));
}

}  // namespace cotan::prob
