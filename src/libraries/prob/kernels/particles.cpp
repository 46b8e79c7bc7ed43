#include "libraries/prob/kernels/particles.hpp"

namespace cotan::prob::impl {
namespace {

bool is_drawn(const Statement& statement, const Selection& is_selected) {
  return statement.is_unknown() && is_selected(statement.name);
}

bool ends_stage(const Statement& statement, const Selection& is_selected) {
  return statement.kind != Statement::Kind::record && !is_drawn(statement, is_selected);
}

// For a fixed model: the stage in which each selected unknown is drawn, and how many there are.
std::pair<std::map<std::string, std::size_t>, std::size_t> stages_of(const Outline& outline,
                                                                     const Selection& is_selected) {
  std::map<std::string, std::size_t> stages;
  std::size_t stage = 0, unknowns = 0;
  for (const Statement::Kind kind : outline.kinds) {
    const std::string* name =
        kind == Statement::Kind::unknown ? &outline.state.slots()[unknowns++].name : nullptr;
    if (name != nullptr && is_selected(*name))
      stages[*name] = stage;
    else if (kind != Statement::Kind::record)
      ++stage;
  }
  return {stages, stage + 1};
}

class ParticleMover final : public Mover {
 public:
  ParticleMover(const ParticleGibbs& options, const Workbench& bench)
      : bench_(bench), count_(static_cast<std::size_t>(options.particles)), population_(bench) {
    require_range("particles", options.particles, 2, 1 << 30);
    if (bench.structures.problem.is_tempered) fail("the kernel of Smc cannot be ParticleGibbs");
  }

  bool can_start(const State& state) override { return has_density(bench_, state); }

  void move(State& state, Phase /*phase*/, Stats& /*stats*/) override {
    population_.filter(count_, &state);
    if (population_.log_evidence > -infinity)
      state = population_.particles[Lottery(population_.log_weights).draw(bench_.generator)].state;
  }

 private:
  const Workbench bench_;
  std::size_t count_;
  Population population_;
};

}  // namespace

Routine& Population::compiled() {
  if (routine_ != nullptr) return *routine_;
  const Problem* problem = &bench_.structures.problem;
  const auto [stage_of, count] = stages_of(problem->outline, bench_.is_selected);
  stage_count_ = count;
  std::string name = "redraw ";
  for (const auto& [unknown, stage] : stage_of) {
    name += fmt::format("{:?}", unknown);
    last_draw_ = std::max(last_draw_, stage);
  }

  const auto body = [problem, stages = stage_of](const List& inputs) {
    const Layout& layout = problem->only.layout;
    const Selection is_selected = [&](const std::string& each) { return stages.contains(each); };
    const Key key = key_from(inputs[2]);
    const Statements statements = problem->run_at(layout, inputs[0], [&](Statement& each) {
      if (!is_selected(each.name)) return false;
      const Slot& slot = *layout.find(each.name);
      each.take_draw(random::fold_in(key, slot.offset));
      each.value = where(inputs[1](0) <= stages.at(each.name), each.value, slot.read(inputs[0]));
      return true;
    });
    List weights{0.0};
    for (const Statement& each : statements)
      if (is_drawn(each, is_selected)) {
        weights.back() += where(each.is_possible, 0, -infinity);
      } else if (ends_stage(each, is_selected)) {
        weights.back() += each.log_density();
        weights.emplace_back(0.0);
      }
    const Array flat = flattened(weights);
    return List{layout.gather(statements), where(isfinite(flat), flat, -infinity)};
  };
  return *(routine_ = &problem->only.routine(name, body));
}

void Population::redraw(Particle& particle, std::size_t stage) {
  if (bench_.structures.is_dynamic()) return redraw_eagerly(particle, stage);
  Routine& routine = compiled();
  State& state = particle.state;
  state.structure = &bench_.structures.problem.only;
  state.values.resize(state.layout().size());
  particle.log_weights.resize(stage_count_);
  particle.last_draw = last_draw_;
  old_values_ = state.values;
  routine.run({old_values_, static_cast<double>(stage), bench_.generator.seed()},
              {state.values, particle.log_weights});
}

void Population::redraw_eagerly(Particle& particle, std::size_t stage) {
  Vector& weights = particle.log_weights;
  weights.assign(1, 0.0);
  particle.last_draw = 0;
  const auto choose = [&](Statement& each) {
    const Slot* old = weights.size() <= stage ? particle.state.layout().find(each.name) : nullptr;
    if (!bench_.is_selected(each.name)) return bystanders_.choose(each, bench_.generator);
    particle.last_draw = weights.size() - 1;
    if (old != nullptr)
      each.value = old->read(particle.state.values);
    else
      each.take_draw(bench_.generator.key());
  };
  Statements so_far;
  const auto weigh = [&](const Statement& each) {
    so_far.push_back(each);
    if (!ends_stage(each, bench_.is_selected)) return;
    const double weight = each.log_density().item<double>() -
                          (each.is_unknown() ? bystanders_.first_log_prob(each) : 0);
    weights.back() = std::isfinite(weight) ? weight : -infinity;
    weights.push_back(0);
  };
  try {
    (void)run_model(bench_.structures.problem.program,
                    {.unknown = choose, .finished = weigh, .stops_early = true});
  } catch (const Impossible& impossible) {
    // Its earlier stages still count, and may be copied.
    weights.back() = -infinity;
    so_far.push_back(impossible.statement);
  }
  const double power = particle.state.power;
  particle.state = bench_.structures.state_of(so_far);
  particle.state.power = power;
}

void Population::filter(std::size_t count, const State* reference) {
  if (bench_.structures.is_dynamic())
    bystanders_.reset(reference != nullptr ? bench_.structures.replay(*reference) : Statements(),
                      bench_.is_selected);
  particles.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (reference != nullptr) particles[i].state = *reference;
    redraw(particles[i], reference != nullptr && i == 0 ? no_stage : 0);
  }
  log_weights.assign(count, 0.0);
  log_evidence = 0;
  const auto has_stage = [&](std::size_t stage) {
    return std::ranges::any_of(
        particles, [&](const Particle& each) { return stage < each.log_weights.size(); });
  };
  // Whether to resample must not depend on later draws, which the survivors keep. The number of
  // stages left may, but whether there is a next draw at all cannot.
  const auto draws_after = [&](std::size_t stage) {
    return std::ranges::any_of(particles,
                               [&](const Particle& each) { return stage < each.last_draw; });
  };
  for (std::size_t stage = 0; has_stage(stage); ++stage) {
    for (std::size_t i = 0; i < count; ++i) log_weights[i] += particles[i].log_weight(stage);
    if (draws_after(stage) && effective_count(log_weights) < static_cast<double>(count) / 2)
      resample(stage + 1, reference != nullptr);
  }
  log_evidence += log_mean_exp(log_weights);
}

void Population::resample(std::size_t next_stage, bool keeps_first) {
  log_evidence += log_mean_exp(log_weights);
  const Lottery lottery(log_weights);
  std::vector<std::size_t> children(particles.size());
  for (std::size_t i = 0; i < particles.size(); ++i)
    ++children[keeps_first && i == 0 ? 0 : lottery.draw(bench_.generator)];
  for (std::size_t parent = 0, vacant = 0; parent < particles.size(); ++parent)
    for (; children[parent] > 1; --children[parent]) {
      while (children[vacant] > 0) ++vacant;
      children[vacant] = 1;
      redraw(particles[vacant] = particles[parent], next_stage);
    }
  std::ranges::fill(log_weights, 0);
}

double effective_count(const Vector& log_weights) {
  const double most = std::ranges::max(log_weights);
  double total = 0, squares = 0;
  for (const double x : log_weights) {
    const double weight = std::exp(x - most);
    total += weight;
    squares += weight * weight;
  }
  return total * total / squares;
}

Lottery::Lottery(const Vector& log_weights) {
  const double most = std::ranges::max(log_weights);
  double total = 0;
  for (const double x : log_weights) totals_.push_back(total += std::exp(x - most));
}

std::size_t Lottery::draw(Generator& generator) const {
  const auto found = std::ranges::upper_bound(totals_, generator.uniform() * totals_.back());
  return std::min(static_cast<std::size_t>(found - totals_.begin()), totals_.size() - 1);
}

std::unique_ptr<Mover> make_mover(const ParticleGibbs& options, Workbench bench) {
  return std::make_unique<ParticleMover>(options, bench);
}

}  // namespace cotan::prob::impl
