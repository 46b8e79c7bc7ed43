// What warm-up learns: the posterior's scales, and a step size.
#pragma once

#include "libraries/prob/kernels/kernel.hpp"

namespace cotan::prob::impl {

/// A matrix A for which A A' is about the posterior's covariance. Momenta and random steps are
/// standard normal, and A takes them to positions.
class Scales {
 public:
  explicit Scales(std::size_t dim) : dim_(dim), entries_(dim, 1.0) {}

  /// `position += step * A * direction`.
  void advance(Vector& position, const Vector& direction, double step) const {
    if (is_dense()) return advance_densely(position, direction, step);
    for (std::size_t i = 0; i < dim_; ++i) position[i] += step * entries_[i] * direction[i];
  }
  /// `force = A' * gradient`.
  void pull_back(const Vector& gradient, Vector& force) const {
    if (is_dense()) return pull_back_densely(gradient, force);
    for (std::size_t i = 0; i < dim_; ++i) force[i] = entries_[i] * gradient[i];
  }

  [[nodiscard]] double of(std::size_t i) const { return entries_[is_dense() ? i * dim_ + i : i]; }
  /// Each keeps what it had in place of a value that is not positive and finite.
  void set_variance(std::size_t i, double variance);
  void set_covariance(const Array& covariance);
  /// An Error if a step of this size goes farther than any proper posterior reaches.
  void require_proper(double step, const Conditional& target) const;

 private:
  [[nodiscard]] bool is_dense() const { return entries_.size() > dim_; }
  void advance_densely(Vector& position, const Vector& direction, double step) const;
  void pull_back_densely(const Vector& gradient, Vector& force) const;

  std::size_t dim_;
  Vector entries_;  // the diagonal, or all of a lower triangular matrix
};

/// A running mean and covariance, or only its diagonal.
class Moments {
 public:
  Moments(std::size_t dim, bool is_dense)
      : mean_(dim), change_(dim), squares_(is_dense ? dim * dim : dim) {}

  void add(const Vector& x);
  void clear();
  [[nodiscard]] double count() const { return count_; }
  [[nodiscard]] double variance(std::size_t i) const;
  Array covariance() const;

 private:
  double count_ = 0;
  Vector mean_, change_, squares_;
};

/// Stan's schedule: after 75 steps, windows that double from 25, the last of which ends 50 steps
/// before warm-up does. A warm-up of under 150 steps has one window.
class Windows {
 public:
  [[nodiscard]] static bool collects(Phase phase);
  /// True once for each window, at its end or as soon after as it is asked.
  bool has_ended(Phase phase);

 private:
  std::int64_t end_ = 0, length_ = 0;
};

/// Nesterov's dual averaging of the logarithm, as Hoffman and Gelman (2014) have it.
class StepSize {
 public:
  void restart(double size);
  /// `excess` is how much more often steps were accepted than is wanted.
  void learn(double excess);
  [[nodiscard]] double at(Phase phase) const { return phase.is_warmup() ? latest_ : settled_; }

 private:
  double count_ = 0, centre_ = 0, mean_excess_ = 0, mean_log_ = 0;
  double latest_ = 1, settled_ = 1;
};

/// Sets the scales during warm-up.
class ScaleLearner {
 public:
  struct Lesson {
    bool needs_new_step_size = false;
    bool is_final = false;  // the scales will change little from now on
  };

  virtual ~ScaleLearner() = default;
  virtual void begin(const Point& /*start*/, Scales& /*scales*/) {}
  virtual Lesson learn(const Point& draw, bool has_moved, Phase phase, Scales& scales) = 0;
};

std::unique_ptr<ScaleLearner> make_scale_learner(Adaptation adaptation, Metric metric,
                                                 std::size_t dim);

}  // namespace cotan::prob::impl
