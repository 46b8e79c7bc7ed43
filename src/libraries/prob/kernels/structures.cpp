#include "libraries/prob/kernels/structures.hpp"

namespace cotan::prob::impl {
namespace {

constexpr std::size_t most_compiled_structures = 256;
constexpr int most_starts = 100;

std::string identity_of(const Statement& statement) {
  return cotan::to_string(Spec{statement.support.is_discrete() ? i64 : f64, statement.shape}) +
         statement.name;
}

std::string why_unusable(const Problem& problem, const State& state) {
  const Array values = array(state.values);
  for (const Statement& statement : problem.run_at(state.layout(), values))
    if (const auto fault = fault_of(statement)) return *fault;
  const auto density = [&](const Array& at) {
    return add_up(problem.run_at(state.layout(), at)).log_joint().astype(f64);
  };
  try {
    const Array is_finite = isfinite(grad(density)(values));
    for (const Slot& slot : state.layout().slots())
      if (!slot.is_discrete() && !all(slot.read(is_finite)).item<bool>())
        return fmt::format(
            "the gradient for {:?} is not finite. NaN in a matrix product does that, even under a "
            "mask",
            slot.name);
  } catch (const Error&) {  // the model may have no reverse derivative
  }
  return "the gradient is not finite, or an unknown is on the edge of its support";
}

}  // namespace

Routine& Structure::routine(const std::string& name, const Routine::Body& body,
                            const Routine::Wrapper& wrapper) {
  const std::lock_guard lock(mutex_);
  return routines_.try_emplace(name, body, wrapper, limits_).first->second;
}

Statements Problem::run_at(const Layout& layout, const Array& values,
                           const std::function<bool(Statement&)>& instead,
                           const decltype(Handler::unmatched)& unmatched) const {
  const auto take = [&](Statement& each) {
    const Slot* slot = layout.find(each.name);
    if (slot == nullptr || !slot->holds(each))
      fail(
          "{:?} changed between two runs of the model on the same values. A model may depend only "
          "on its data and its unknowns",
          each.name);
    if (!instead || !instead(each)) each.value = slot->read(values);
  };
  return run_model(program, {.unknown = take,
                             .unmatched = unmatched,
                             .checks_data = outline.is_dynamic && !can_read(values)});
}

State Structures::state_of(const Statements& statements) {
  Structure* structure = &problem.only;
  if (is_dynamic()) {
    Layout layout = state_layout(statements);
    const std::string signature = layout.signature();
    Routine::Limits limits = problem.limits;
    if (known_.size() >= most_compiled_structures) limits.paths = 0;
    structure = &known_.try_emplace(signature, std::move(layout), limits).first->second;
  }
  State state{structure, {}};
  for (const Array& value : structure->layout.values_in(statements))
    std::ranges::copy(value.to_vector<double>(), std::back_inserter(state.values));
  return state;
}

Statements Structures::replay(const State& state) const {
  return problem.run_at(state.layout(), array(state.values));
}

State Structures::start(Generator& generator, FunctionRef<bool(const State&)> is_usable) {
  const Values& starts = starts_of(problem.program);
  double radius = 2;
  bool is_random = false;
  const auto choose = [&](Statement& each) {
    if (const auto given = starts.find(each.name); given != starts.end()) {
      each.take_given(given->second);
      if (const auto fault = known_fault_of(each); fault && !is_random)
        fail("at the start that was given, {}", *fault);
      return;
    }
    is_random = true;
    if (each.support.is_discrete())
      return each.distribution ? each.take_draw(generator.key()) : each.take_any(0.0);
    Vector free(each.free_size());
    for (double& x : free) x = radius * (2 * generator.uniform() - 1);
    each.take_coordinates(array(free));
  };

  State state;
  int tries = 0;
  do {
    if (tries >= most_starts / 2) radius *= 0.9;
    is_random = false;
    // While it is traced, nothing is computed but the values that are read.
    (void)detail::record_graph({}, [&](std::span<const Array>) {
      state = state_of(run_model(problem.program, {.unknown = choose}));
      return detail::Arrays();
    });
    if (is_usable(state)) return state;
  } while (++tries < most_starts && is_random);

  const std::string cause = why_unusable(problem, state);
  if (!is_random) fail("at the start that was given, {}", cause);
  fail(
      "none of {} starting points has a finite density and gradient. At the last, {}. If the model "
      "is right, give one with starting_at",
      most_starts, cause);
}

void Bystanders::reset(const Statements& start, const Selection& is_moved) {
  entries_.clear();
  start_log_prob_ = 0;
  for (const Statement& statement : start)
    if (statement.is_unknown() && !is_moved(statement.name)) {
      const auto log_prob = statement.log_density().item<double>();
      entries_[identity_of(statement)] = {statement.value, log_prob, false};
      start_log_prob_ += log_prob;
    }
}

void Bystanders::choose(Statement& statement, Generator& generator) {
  const std::string identity = identity_of(statement);
  if (const auto known = entries_.find(identity); known != entries_.end()) {
    statement.value = known->second.value;
    return;
  }
  statement.take_draw(generator.key());
  if (all(statement.distribution->is_valid()).item<bool>())
    entries_[identity] = {statement.value, {}, true};
}

double Bystanders::first_log_prob(const Statement& statement) {
  Entry& entry = entries_.at(identity_of(statement));
  if (!entry.is_new) return *entry.log_prob;
  const auto log_prob = statement.log_density().item<double>();
  if (!entry.log_prob) entry.log_prob = log_prob;
  if (std::abs(log_prob - *entry.log_prob) > 1e-9 * (1 + std::abs(log_prob)))
    fail(
        "{:?} comes and goes within one step, and its prior depends on the unknowns that the step "
        "moves, so the "
        "draws would be biased. Move those with MetropolisHastings, or all of them with "
        "ParticleGibbs",
        statement.name);
  return *entry.log_prob;
}

}  // namespace cotan::prob::impl
