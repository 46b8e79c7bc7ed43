// Particle filters, with no need to pause a model.
//
// A particle is a whole run. Its stages end at the statements that weigh it, and what follows the
// current stage is a draw from the prior that no decision has seen yet. So a particle that survives
// resampling keeps its future, and only its copies need the model run again.
#pragma once

#include "libraries/prob/kernels/kernel.hpp"

namespace cotan::prob::impl {

struct Particle {
  State state;
  Vector log_weights;         // of each stage
  std::size_t last_draw = 0;  // the last stage that draws an unknown

  [[nodiscard]] double log_weight(std::size_t stage) const {
    return stage < log_weights.size() ? log_weights[stage] : 0;
  }
};

/// Draws the selected unknowns from their priors. The others count as observed.
class Population {
 public:
  static constexpr std::size_t no_stage = std::numeric_limits<std::uint32_t>::max();

  explicit Population(Workbench bench) : bench_(std::move(bench)) {}

  /// Draws anew from a stage on, and sets the weights of all. From stage 0 it needs no state.
  void redraw(Particle& particle, std::size_t stage);
  /// Filters `count` particles, of which the first is `reference` if there is one.
  void filter(std::size_t count, const State* reference);

  std::vector<Particle> particles;
  Vector log_weights;  // since they were last resampled
  double log_evidence = 0;

 private:
  void redraw_eagerly(Particle& particle, std::size_t stage);
  Routine& compiled();
  void resample(std::size_t next_stage, bool keeps_first);

  const Workbench bench_;
  Bystanders bystanders_;
  Routine* routine_ = nullptr;
  std::size_t stage_count_ = 0, last_draw_ = 0;
  Vector old_values_;
};

/// The effective number of particles with these log weights.
double effective_count(const Vector& log_weights);

/// Independent draws of positions, in proportion to the weights.
class Lottery {
 public:
  explicit Lottery(const Vector& log_weights);
  std::size_t draw(Generator& generator) const;

 private:
  Vector totals_;
};

}  // namespace cotan::prob::impl
