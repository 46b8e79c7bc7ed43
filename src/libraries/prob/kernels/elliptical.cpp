// Elliptical slice sampling, after Murray, Adams and MacKay (2010).
#include "libraries/prob/kernels/kernel.hpp"

namespace cotan::prob::impl {
namespace {

class Ellipse {
 public:
  Ellipse(const Workbench& bench, const Slot& slot)
      : bench_(bench),
        target_(bench.structures, bench.generator, {slot}, {.omits_prior = true}),
        centre_(slot.size),
        partner_(slot.size) {}

  void move(State& state, const Slot& slot) {
    constexpr int most_tries = 200;  // by then the angle is 0 but for rounding
    constexpr double turn = 2 * std::numbers::pi;
    Generator& generator = bench_.generator;
    if (!target_.load(state)) return;
    const bool is_flat = slot.prior == Slot::Prior::flat_line;
    draw_from_prior(state, slot);
    // A flat prior is a standard normal one, with the ratio counted as likelihood.
    const auto log_likelihood = [&](const Point& at) {
      double total = at.log_density;
      if (is_flat)
        for (const double x : at.position) total += x * x / 2;
      return total;
    };
    const double level = log_likelihood(target_.point) + std::log1p(-generator.uniform());
    double angle = turn * generator.uniform(), low = angle - turn, high = angle;
    trial_ = target_.point;
    for (int tries = 0; tries < most_tries; ++tries) {
      const double along = std::cos(angle), across = std::sin(angle);
      for (std::size_t i = 0; i < centre_.size(); ++i)
        trial_.position[i] = centre_[i] + along * (target_.point.position[i] - centre_[i]) +
                             across * (partner_[i] - centre_[i]);
      target_.evaluate(trial_);
      if (std::isfinite(trial_.log_density) && log_likelihood(trial_) >= level) {
        std::swap(target_.point, trial_);
        return target_.store(state);
      }
      (angle < 0 ? low : high) = angle;
      angle = low + (high - low) * generator.uniform();
    }
  }

 private:
  void draw_from_prior(const State& state, const Slot& slot) {
    if (slot.prior == Slot::Prior::flat_line) {
      std::ranges::fill(centre_, 0);
      return bench_.generator.fill_normal(partner_);
    }
    if (slot.prior != Slot::Prior::normal)
      fail(
          "an elliptical slice needs a Normal or MultivariateNormal prior, and {:?} has another. "
          "Use Gibbs, with another kernel for it",
          slot.name);
    if (state.structure != std::exchange(structure_, state.structure))
      prior_ = &state.structure->routine(
          "ellipse " + slot.name, [problem = &bench_.structures.problem, layout = &state.layout(),
                                   name = slot.name](const List& inputs) {
            Statement each = unknown_named(problem->run_at(*layout, inputs[0]), name);
            each.take_draw(key_from(inputs[1]));
            return List{full(each.shape, each.distribution->definition().normal_mean, f64),
                        each.value};
          });
    prior_->run({state.values, bench_.generator.seed()}, {centre_, partner_});
  }

  const Workbench& bench_;
  Conditional target_;
  Point trial_;
  Vector centre_, partner_;
  const Structure* structure_ = nullptr;
  Routine* prior_ = nullptr;
};

class EllipticalMover final : public Mover {
 public:
  explicit EllipticalMover(Workbench bench) : bench_(std::move(bench)) {}

  bool can_start(const State& state) override { return has_density(bench_, state); }

  void move(State& state, Phase /*phase*/, Stats& /*stats*/) override {
    for_each_selected(bench_, state, [&](const Slot& slot) {
      if (slot.is_discrete())
        fail("{:?} is discrete, so an elliptical slice cannot move it", slot.name);
      ellipses_.find_or_make(slot, [&] { return std::make_unique<Ellipse>(bench_, slot); })
          .move(state, slot);
    });
  }

 private:
  const Workbench bench_;
  PerSlot<Ellipse> ellipses_;
};

}  // namespace

std::unique_ptr<Mover> make_mover(const EllipticalSlice& /*options*/, Workbench bench) {
  return std::make_unique<EllipticalMover>(std::move(bench));
}

}  // namespace cotan::prob::impl
