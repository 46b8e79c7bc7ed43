#include "libraries/prob/kernels/trajectory.hpp"

namespace cotan::prob::impl {
namespace {

constexpr double divergent_energy_error = 1000;

bool has_diverged(double start_energy, double energy) {
  return !std::isfinite(energy) || energy - start_energy > divergent_energy_error;
}

// Weights are plain ratios, which saves a logarithm at each step. A chain that has converged never
// meets the cap that keeps their sums finite.
double weight_of(double start_energy, double energy) {
  return std::exp(std::min(start_energy - energy, 600.0));
}

void copy_into(Vector& to, const Vector& from) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = from[i];
}

void count_step(Transition& transition, double weight) {
  transition.accept_stat += std::min(1.0, weight);
  transition.symmetric_accept_stat += 2 * std::min(1.0, weight) / (1 + weight);
}

}  // namespace

Trajectory::Trajectory(Conditional& target, const Scales& scales, Generator& generator,
                       int max_depth)
    : target_(target),
      scales_(scales),
      generator_(generator),
      max_depth_(max_depth),
      candidate_(target.point) {
  const Vector zeros(target.dim());
  ends_[0] = ends_[1] = {target.point, zeros, zeros};
  whole_ = {zeros, zeros, zeros};
  stack_.assign(static_cast<std::size_t>(max_depth) + 1, whole_);
}

double Trajectory::launch(End& end) {
  end.point = target_.point;
  generator_.fill_normal(end.momentum);
  scales_.pull_back(end.point.gradient, end.force);
  double squares = 0;
  for (const double p : end.momentum) squares += p * p;
  return squares / 2 - end.point.log_density;
}

double Trajectory::leapfrog(End& end, double step) {
  Vector& momentum = end.momentum;
  const double half = step / 2;
  for (std::size_t i = 0; i < momentum.size(); ++i) momentum[i] += half * end.force[i];
  scales_.advance(end.point.position, momentum, step);
  target_.evaluate(end.point);
  scales_.pull_back(end.point.gradient, end.force);
  double squares = 0;
  for (std::size_t i = 0; i < momentum.size(); ++i) {
    momentum[i] += half * end.force[i];
    squares += momentum[i] * momentum[i];
  }
  return squares / 2 - end.point.log_density;
}

// Besides the whole, each half is tried with one step of the other. Without that, a trajectory that
// has gone once round an ellipse would look as if it had never turned.
bool Trajectory::join(Stretch& before, const Stretch& after) {
  double dots[6] = {};
  for (std::size_t i = 0; i < before.total.size(); ++i) {
    const double whole = before.total[i] + after.total[i];
    const double early = before.total[i] + after.first[i], late = before.last[i] + after.total[i];
    dots[0] += whole * before.first[i];
    dots[1] += whole * after.last[i];
    dots[2] += early * before.first[i];
    dots[3] += early * after.first[i];
    dots[4] += late * before.last[i];
    dots[5] += late * after.last[i];
    before.total[i] = whole;
    before.last[i] = after.last[i];
  }
  return !std::ranges::all_of(dots, [](double dot) { return dot > 0; });
}

std::optional<double> Trajectory::grow(End& end, double step, double start_energy,
                                       Transition& transition) {
  double total = 0;
  std::size_t height = 0;
  for (std::int64_t count = 1; count <= std::int64_t{1} << transition.depth; ++count) {
    const double energy = leapfrog(end, step);
    ++transition.leapfrogs;
    if ((transition.is_divergent = has_diverged(start_energy, energy))) return {};

    const double weight = weight_of(start_energy, energy);
    count_step(transition, weight);
    total += weight;
    if (count == 1 || generator_.uniform() * total < weight) {
      copy_into(candidate_.position, end.point.position);
      copy_into(candidate_.gradient, end.point.gradient);
      candidate_.log_density = end.point.log_density;
      candidate_energy_ = energy;
    }

    Stretch& leaf = stack_[height++];
    for (std::size_t i = 0; i < leaf.total.size(); ++i)
      leaf.total[i] = leaf.first[i] = leaf.last[i] = end.momentum[i];
    for (std::int64_t done = count; done % 2 == 0; done /= 2, --height)
      if (join(stack_[height - 2], stack_[height - 1])) return {};
  }
  return total;
}

Transition Trajectory::until_u_turn(double step_size) {
  Transition transition;
  const double start_energy = transition.energy = launch(ends_[0]);
  ends_[1] = ends_[0];
  copy_into(whole_.total, ends_[0].momentum);
  for (double total = 1; !(transition.is_at_max_depth = transition.depth == max_depth_);) {
    const std::size_t side = generator_.below(2);
    copy_into(whole_.first, ends_[1 - side].momentum);
    copy_into(whole_.last, ends_[side].momentum);
    const std::optional<double> added =
        grow(ends_[side], side == 0 ? -step_size : step_size, start_energy, transition);
    if (!added) break;
    ++transition.depth;
    // Favouring the new half moves the draw farther from the start.
    if (generator_.uniform() * total < *added) {
      std::swap(target_.point, candidate_);
      transition.energy = candidate_energy_;
      transition.has_moved = true;
    }
    total += *added;
    if (join(whole_, stack_[0])) break;
  }
  transition.accept_stat /= static_cast<double>(transition.leapfrogs);
  transition.symmetric_accept_stat /= static_cast<double>(transition.leapfrogs);
  return transition;
}

Transition Trajectory::of_length(std::int64_t steps, double step_size) {
  Transition transition;
  const double start_energy = transition.energy = launch(ends_[0]);
  double energy = start_energy;
  while (transition.leapfrogs < steps) {
    energy = leapfrog(ends_[0], step_size);
    ++transition.leapfrogs;
    if ((transition.is_divergent = has_diverged(start_energy, energy))) return transition;
  }
  const double weight = weight_of(start_energy, energy);
  count_step(transition, weight);
  if ((transition.has_moved = generator_.uniform() < weight)) {
    std::swap(target_.point, ends_[0].point);
    transition.energy = energy;
  }
  return transition;
}

double Trajectory::try_step(double step_size) {
  const double start_energy = launch(ends_[0]), energy = leapfrog(ends_[0], step_size);
  return has_diverged(start_energy, energy) ? 0 : weight_of(start_energy, energy);
}

}  // namespace cotan::prob::impl
