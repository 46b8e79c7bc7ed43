#include "libraries/prob/model/statements.hpp"

#include "libraries/prob/distributions/define.hpp"

#include <deque>
#include <set>

namespace cotan {

using namespace prob;
using namespace prob::impl;

namespace {

using Says = Statement::Kind;

// A stored scalar would become part of the code, and new data would then be compiled anew.
Array wrapped(const Array& x) {
  if (!x.has_value()) return x;
  return expand_dims(is_floating(x.dtype()) ? x.astype(f64) : x, 0).to(cpu());
}
Array unwrapped(const Array& x) { return x.has_value() ? squeeze(x, 0) : x; }

Array both(const Array& a, const Array& b) { return a.has_value() ? a && b : b; }

// A masked vector or matrix may hold NaN, which a solve would spread to every gradient.
Array without_masked(const Statement& statement, const Array& x) {
  const Shape& event = statement.distribution->event_shape();
  if (!statement.mask.has_value() || event.empty() || statement.support.is_discrete()) return x;
  const Array member = statement.support.constrain(zeros({statement.free_size()}), x.shape()).value;
  return where(over_events(statement.mask, *statement.distribution), x, member);
}

void score(Statement& statement) {
  const bool is_weighed = statement.kind == Says::unknown || statement.kind == Says::observation;
  if (!is_weighed) return;
  const Array x = as_floats(statement.value, f64);
  Array holds;
  if (!statement.is_inside && !is_whole_line(statement.support))
    holds = statement.support.contains(x);
  if (statement.distribution) {
    const Distribution& distribution = *statement.distribution;
    const Shape batch =
        without_last(statement.shape, static_cast<int>(distribution.event_shape().size()));
    const Array density = distribution.definition().log_density(without_masked(statement, x));
    // A whole number that is drawn does not show that a parameter was NaN.
    const Array is_valid =
        statement.is_drawn ? distribution.is_valid() : meets_bounds(distribution);
    if (!broadcasts_to(density.shape(), batch))
      fail(
          "the .log_density of {} must give one number for each event of {:?}: the shape {}, not "
          "{}",
          distribution.definition().name, statement.name, to_string(batch),
          to_string(density.shape()));
    statement.log_prob = broadcast_to(density, batch);
    if (statement.mask.has_value()) {
      statement.log_prob = where(statement.mask, statement.log_prob, 0);
      holds = !statement.mask || both(holds, is_valid);
    } else {  // each is reduced alone, as those of data are then checked only once
      holds = both(holds.has_value() ? all(holds) : holds, all(is_valid));
    }
  }
  if (holds.has_value()) statement.is_possible = all(holds);
}

}  // namespace

class detail::ModelRun {
 public:
  ModelRun(const Program& program, const Handler& handler) : program_(program), handler_(handler) {}

  static const Values& starts_of(const Program& program) { return program.starts_; }

  Statements run() {
    const DefaultDtypes wide(f64, i64);
    Trees data = program_.data_;
    for (AnyTree& tree : data)
      for (Array& leaf : tree.leaves) leaf = unwrapped(leaf);
    Model model(*this, "");
    program_.function_(model, data);
    if (handler_.unmatched)
      for (const Values* given : {&program_.observed_, &program_.fixed_, &program_.starts_})
        for (const auto& entry : *given)
          if (!unknowns_.contains(entry.first)) handler_.unmatched(entry.first);
    return std::move(statements_);
  }

  const Array& add_unknown(Statement statement) {
    admit(statement);
    unknowns_.insert(statement.name);
    if (!statement.support.is_discrete()) (void)statement.free_size();
    const auto fixed = program_.fixed_.find(statement.name);
    const auto observed = program_.observed_.find(statement.name);
    const bool is_discrete = statement.support.is_discrete();
    Array value;
    if (fixed != program_.fixed_.end()) {
      statement.take_given(unwrapped(fixed->second));
      if (handler_.checks_data) {  // it may lie outside the support, but must not be rounded
        statement.distribution.reset();
        statement.support = is_discrete ? integers() : interval(-infinity, infinity);
        if (const auto fault = known_fault_of(statement)) throw Error("the fixed " + *fault);
      }
      value = statement.value;
    } else {
      if (observed != program_.observed_.end()) {
        statement.kind = Says::observation;
        statement.take_given(unwrapped(observed->second));
      } else {
        handler_.unknown(statement);
      }
      value = finish(std::move(statement));
    }
    return results_.emplace_back(value.astype(is_discrete ? i64 : f64));
  }

  const Array& add_observation(Statement statement) {
    admit(statement);
    const Distribution& distribution = *statement.distribution;
    const Shape& event = distribution.event_shape();
    const Shape batch = without_last(statement.shape, static_cast<int>(event.size()));
    if (joined(batch, event) != statement.shape ||
        !broadcasts_to(distribution.batch_shape(), batch))
      fail(
          "{:?} has the shape {}, and its distribution has {}, which does not broadcast to that. "
          "Reshape one of them",
          statement.name, to_string(statement.shape),
          to_string(joined(distribution.batch_shape(), event)));
    if (const Array& mask = statement.mask;
        mask.has_value() && (mask.dtype() != bool_ || !broadcasts_to(mask.shape(), batch)))
      fail("the mask of {:?} must be bools that broadcast to {}, not {}", statement.name,
           to_string(batch), to_string(Spec{mask.dtype(), mask.shape()}));
    if (handler_.observation) handler_.observation(statement);
    return results_.emplace_back(finish(std::move(statement)));
  }

  void add(Statement statement) {
    admit(statement);
    (void)finish(std::move(statement));
  }

 private:
  void admit(const Statement& statement) {
    if (current_trace() != trace_)
      fail(
          "{:?} is stated inside a traced loop, branch or transform. Return what it needs from "
          "there, and state it outside",
          statement.name);
    if (statement.kind == Says::rejection) return;
    if (statement.name.empty()) fail("a model's names cannot be empty");
    if (!names_.insert(statement.name).second)
      fail("the model uses the name {:?} twice. In a loop, add the index to it, as in \"{}[3]\"",
           statement.name, statement.name);
  }

  Array finish(Statement statement) {
    score(statement);
    if (handler_.checks_data)
      if (const auto fault = known_fault_of(statement)) throw Error(*fault);
    if (handler_.stops_early && statement.is_possible.has_value() &&
        !statement.is_possible.item<bool>())
      throw Impossible{std::move(statement)};
    if (handler_.finished) handler_.finished(statement);
    return statements_.emplace_back(std::move(statement)).value;
  }

  const Program& program_;
  const Handler& handler_;
  const std::uint64_t trace_ = current_trace();
  std::set<std::string> names_, unknowns_;
  Statements statements_;
  std::deque<Array> results_;
};

namespace prob {

const Array& Model::sample(std::string_view name, const Distribution& prior, const Shape& shape,
                           Location location) {
  const CallSite site(location);
  std::string full = prefix_ + std::string(name);
  if (!shape.empty() && !broadcasts_to(prior.batch_shape(), shape))
    fail(
        "{:?} is given the shape {}, and its prior's batch has {}, which does not broadcast to "
        "that",
        full, cotan::to_string(shape), cotan::to_string(prior.batch_shape()));
  return run_->add_unknown({Says::unknown, std::move(full), location,
                            joined(batch_for(prior, shape), prior.event_shape()), prior.support(),
                            prior});
}

const Array& Model::flat(std::string_view name, const Constraint& support, const Shape& shape,
                         Location location) {
  const CallSite site(location);
  return run_->add_unknown({Says::unknown, prefix_ + std::string(name), location, shape, support});
}

const Array& Model::observe(std::string_view name, const Distribution& distribution, Operand data,
                            const ObserveOptions& options) {
  const CallSite site(data.location);
  return run_->add_observation({Says::observation, prefix_ + std::string(name), data.location,
                                data.array.shape(), distribution.support(), distribution,
                                data.array, options.mask});
}

void Model::factor(std::string_view name, Operand term) {
  const CallSite site(term.location);
  run_->add({.kind = Says::factor,
             .name = prefix_ + std::string(name),
             .location = term.location,
             .log_prob = term.array.astype(f64)});
}

void Model::record(std::string_view name, Operand value) {
  const CallSite site(value.location);
  run_->add({.kind = Says::record,
             .name = prefix_ + std::string(name),
             .location = value.location,
             .shape = value.array.shape(),
             .value = value.array});
}

void Model::reject_if(Operand condition, std::string_view reason) {
  const CallSite site(condition.location);
  run_->add({.kind = Says::rejection,
             .name = std::string(reason),
             .location = condition.location,
             .is_possible = !any(condition.array)});
}

void Program::take_data(detail::Trees data) {
  data_ = std::move(data);
  for (detail::AnyTree& tree : data_)
    for (Array& leaf : tree.leaves) leaf = wrapped(leaf);
}

Program Program::condition(const Values& values, Location location) const {
  const CallSite site(location);
  Program changed = *this;
  for (const auto& [name, value] : values) {
    changed.fixed_.erase(name);
    changed.observed_[name] = wrapped(value.astype(f64));
  }
  return changed;
}

Program Program::fix(const Values& values, Location location) const {
  const CallSite site(location);
  Program changed = *this;
  for (const auto& [name, value] : values) changed.fixed_[name] = wrapped(value.astype(f64));
  return changed;
}

Program Program::starting_at(const Values& values, Location location) const {
  const CallSite site(location);
  Program changed = *this;
  for (const auto& [name, value] : values) changed.starts_[name] = value.astype(f64).to(cpu());
  return changed;
}

Program from_log_density(std::function<Array(const Array&)> log_density, Operand start) {
  const CallSite site(start.location);
  if (!log_density) fail("the log density is an empty function");
  const auto model = [f = std::move(log_density), shape = start.array.shape()](Model& m) {
    const Array density = f(m.flat("x", real, shape, Location()));
    if (density.size() != 1)
      fail("a log density must give one number, not an array of shape {}",
           cotan::to_string(density.shape()));
    m.factor("log density", {density, Location()});
  };
  return Program(model).starting_at({{"x", start.array}});
}

namespace impl {

Array Statement::log_density() const {
  const Array total = log_prob.has_value() ? sum(log_prob) : scalar(0.0, f64);
  return is_possible.has_value() ? where(is_possible, total, -infinity) : total;
}

void Statement::take_coordinates(const Array& free) {
  Constraint::Constrained image = support.constrain(free, shape);
  value = std::move(image.value);
  log_jacobian = std::move(image.log_jacobian);
  is_inside = true;
}

void Statement::take_draw(const Key& key) {
  if (!distribution)
    fail("{:?} is flat, so it cannot be drawn from its prior. Give it a proper one", name);
  value = draw_unchecked(*distribution, key,
                         without_last(shape, static_cast<int>(distribution->event_shape().size())));
  is_inside = is_drawn = true;
}

void Statement::take_any(const Array& zero) {
  if (!support.is_discrete()) return take_coordinates(broadcast_to(zero, {free_size()}));
  value = broadcast_to(zero, shape);
  if (support.kind() == Constraint::Kind::counts) {
    value = where(arange(shape.back()) == 0, support.upper()(ellipsis, none), value);
    return;
  }
  if (support.upper().has_value()) value = minimum(value, floor(support.upper()));
  if (support.lower().has_value()) value = maximum(value, ceil(support.lower()));
}

void Statement::take_given(const Array& given) {
  if (!broadcasts_to(given.shape(), shape))
    fail("{:?} has the shape {}, and the value given for it has {}", name, cotan::to_string(shape),
         cotan::to_string(given.shape()));
  value = broadcast_to(given, shape);
}

Statements run_model(const Program& program, const Handler& handler) {
  return detail::ModelRun(program, handler).run();
}

const Values& starts_of(const Program& program) { return detail::ModelRun::starts_of(program); }

Totals add_up(const Statements& statements, std::string_view skipped) {
  Totals totals;
  for (const Statement& statement : statements) {
    if (statement.is_possible.has_value())
      totals.is_possible = totals.is_possible && statement.is_possible;
    if (statement.log_jacobian.has_value()) totals.log_jacobian += statement.log_jacobian;
    if (statement.log_prob.has_value() && statement.name != skipped)
      (statement.is_unknown() ? totals.prior : totals.likelihood) += sum(statement.log_prob);
  }
  return totals;
}

Array flattened(const List& arrays) {
  List parts;
  for (const Array& x : arrays) parts.push_back(ravel(x.astype(f64)));
  return parts.empty() ? zeros({0}, f64) : concatenate(parts);
}

}  // namespace impl
}  // namespace prob
}  // namespace cotan
