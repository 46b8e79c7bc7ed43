// One transition of Hamiltonian Monte Carlo. Its buffers are all made in advance.
#pragma once

#include "libraries/prob/kernels/tuning.hpp"

namespace cotan::prob::impl {

struct Transition {
  std::int64_t leapfrogs = 0;
  int depth = 0;
  bool has_moved = false, is_divergent = false, is_at_max_depth = false;
  double energy = 0;
  double accept_stat = 0;
  double symmetric_accept_stat = 0;  // which also counts a fall in energy as an error
};

/// Each transition starts from the target's point, and leaves the draw there.
class Trajectory {
 public:
  Trajectory(Conditional& target, const Scales& scales, Generator& generator, int max_depth);

  /// Doubles the trajectory until it turns back, and draws from it as Betancourt (2017) does.
  Transition until_u_turn(double step_size);
  Transition of_length(std::int64_t steps, double step_size);
  /// The chance of accepting one step. The point stays as it is.
  double try_step(double step_size);

 private:
  struct End {
    Point point;
    Vector momentum, force;
  };
  /// Some consecutive steps: the sum of their momenta, and the first and last one.
  struct Stretch {
    Vector total, first, last;
  };

  /// Gives the energy.
  double launch(End& end);
  double leapfrog(End& end, double step);
  /// Extends `before` by `after`, and says whether the trajectory has turned back.
  static bool join(Stretch& before, const Stretch& after);
  /// Takes 2 to the `depth` steps, and leaves a draw from them in `candidate_`. Gives their weight,
  /// or nothing if they diverged or turned back.
  std::optional<double> grow(End& end, double step, double start_energy, Transition& transition);

  Conditional& target_;
  const Scales& scales_;
  Generator& generator_;
  int max_depth_;
  End ends_[2];
  Stretch whole_;
  std::vector<Stretch> stack_;
  Point candidate_;
  double candidate_energy_ = 0;
};

}  // namespace cotan::prob::impl
