// NUTS and HMC as kernels: a tuned trajectory for each set of unknowns that they are given.
#include "libraries/prob/kernels/trajectory.hpp"

namespace cotan::prob::impl {
namespace {

// NUTS, or with a number of steps, HMC.
struct Dynamics {
  Nuts options;
  std::optional<int> steps;
};

class TunedTrajectory {
 public:
  TunedTrajectory(const Dynamics& dynamics, const Workbench& bench, std::vector<Slot> block)
      : target(bench.structures, bench.generator, std::move(block),
               {.has_gradient = true,
                .forward = dynamics.options.forward,
                .must_stay = bench.is_selected}),
        dynamics_(dynamics),
        generator_(bench.generator),
        scales_(target.dim()),
        trajectory_(target, scales_, bench.generator, dynamics.options.max_depth) {}

  void move(State& state, Phase phase, Stats& stats) {
    const Nuts& options = dynamics_.options;
    if (!options.step_size && !learner_) {
      learner_ = make_scale_learner(options.adaptation, options.metric, target.dim());
      if (phase.is_warmup()) learner_->begin(target.point, scales_);
      find_step_size(1);
    }
    const double step_size = options.step_size.value_or(step_size_.at(phase));
    const Transition transition = dynamics_.steps
                                      ? trajectory_.of_length(jittered(*dynamics_.steps), step_size)
                                      : trajectory_.until_u_turn(step_size);
    if (learner_ && phase.is_warmup()) learn(transition, phase);
    if (transition.has_moved) target.store(state);

    const auto add = [](double& total, double more) {
      total = std::isnan(total) ? more : total + more;
    };
    add(stats.leapfrogs, static_cast<double>(transition.leapfrogs));
    stats.divergent = std::fmax(stats.divergent, transition.is_divergent);
    stats.log_density = target.point.log_density;
    stats.accept_stat = transition.accept_stat;
    stats.step_size = step_size;
    stats.energy = transition.energy;
    if (dynamics_.steps) return;
    stats.tree_depth = std::fmax(stats.tree_depth, transition.depth);
    stats.at_max_depth = std::fmax(stats.at_max_depth, transition.is_at_max_depth);
  }

  Conditional target;

 private:
  // A fixed length could be a whole number of orbits.
  std::int64_t jittered(int steps) {
    return steps - steps / 2 +
           static_cast<std::int64_t>(generator_.below(static_cast<std::size_t>(steps / 2) * 2 + 1));
  }

  void learn(const Transition& transition, Phase phase) {
    const auto lesson = learner_->learn(target.point, transition.has_moved, phase, scales_);
    step_size_.learn((lesson.is_final ? transition.symmetric_accept_stat : transition.accept_stat) -
                     dynamics_.options.target_accept);
    if (lesson.needs_new_step_size) find_step_size(step_size_.at(phase));
    scales_.require_proper(step_size_.at(phase), target);
  }

  // Doubles or halves it until one step is accepted about four times in five.
  void find_step_size(double size) {
    constexpr double wanted = 0.8, smallest = 1e-50;
    const bool is_too_small = trajectory_.try_step(size) > wanted;
    do {
      size *= is_too_small ? 2 : 0.5;
      scales_.require_proper(size, target);
      if (size < smallest)
        fail(
            "no step from this point is small enough to be accepted. The density may have a jump "
            "there");
    } while ((trajectory_.try_step(size) > wanted) == is_too_small);
    step_size_.restart(is_too_small ? size / 2 : size);
  }

  const Dynamics& dynamics_;
  Generator& generator_;
  Scales scales_;
  StepSize step_size_;
  std::unique_ptr<ScaleLearner> learner_;
  Trajectory trajectory_;
};

class HamiltonianMover final : public Mover {
 public:
  HamiltonianMover(Dynamics dynamics, Workbench bench)
      : dynamics_(dynamics), bench_(std::move(bench)) {
    const Nuts& options = dynamics_.options;
    require_range("target_accept", options.target_accept, 0.01, 0.9999);
    require_range("max_depth", options.max_depth, 1, 30);
    require_range("steps", dynamics_.steps.value_or(1), 1, 1 << 30);
    require_range("step_size", options.step_size.value_or(1), 1e-50, 1e50);
    require_range("chunk", options.forward.value_or(Forward()).chunk, 1, 1 << 30);
  }

  bool can_start(const State& state) override { return tuned_for(state).target.load(state); }

  void move(State& state, Phase phase, Stats& stats) override {
    TunedTrajectory& tuned = tuned_for(state);
    if (tuned.target.dim() == 0) return;
    if (tuned.target.load(state))
      tuned.move(state, phase, stats);
    else
      stats.divergent = 1;
  }

 private:
  TunedTrajectory& tuned_for(const State& state) {
    TunedTrajectory*& known = by_structure_[state.structure];
    if (known != nullptr) return *known;
    std::vector<Slot> block;
    std::string identity;
    for_each_selected(bench_, state, [&](const Slot& slot) {
      if (slot.is_discrete())
        fail(
            "{:?} is discrete, so gradients cannot move it. Sum it out, or use Gibbs with "
            "MetropolisHastings or ParticleGibbs for it",
            slot.name);
      block.push_back(slot);
      identity += identity_of(slot);
    });
    return *(
        known =
            &by_block_.try_emplace(identity, dynamics_, bench_, std::move(block)).first->second);
  }

  const Dynamics dynamics_;
  const Workbench bench_;
  std::map<std::string, TunedTrajectory> by_block_;
  std::map<const Structure*, TunedTrajectory*> by_structure_;
};

}  // namespace

std::unique_ptr<Mover> make_mover(const Nuts& options, Workbench bench) {
  return std::make_unique<HamiltonianMover>(Dynamics{options, {}}, std::move(bench));
}

std::unique_ptr<Mover> make_mover(const Hmc& options, Workbench bench) {
  const Nuts shared{.target_accept = options.target_accept,
                    .max_depth = 1,
                    .metric = options.metric,
                    .adaptation = options.adaptation,
                    .step_size = options.step_size,
                    .forward = options.forward};
  return std::make_unique<HamiltonianMover>(Dynamics{shared, options.steps}, std::move(bench));
}

}  // namespace cotan::prob::impl
