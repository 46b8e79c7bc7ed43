#include "libraries/prob/kernels/tuning.hpp"

#include <cotan/linalg.hpp>

namespace cotan::prob::impl {
namespace {

struct Span {
  std::int64_t first, length, last;
};

Span slow_span(std::int64_t warmup) {
  if (warmup >= 150) return {75, 25, warmup - 50};
  const std::int64_t first = warmup * 15 / 100, last = warmup < 20 ? first : warmup - warmup / 10;
  return {first, last - first, last};
}

// The covariance of each window's draws, drawn a little towards a small multiple of the identity.
class FromWindows final : public ScaleLearner {
 public:
  FromWindows(std::size_t dim, bool is_dense)
      : dim_(dim), is_dense_(is_dense), draws_(dim, is_dense) {}

  Lesson learn(const Point& draw, bool /*has_moved*/, Phase phase, Scales& scales) override {
    if (Windows::collects(phase)) draws_.add(draw.position);
    if (!windows_.has_ended(phase) || draws_.count() < 10) return {};
    const double weight = draws_.count() / (draws_.count() + 5), floor = 1e-3 * (1 - weight);
    if (is_dense_)
      scales.set_covariance(weight * draws_.covariance() + floor * eye(dim_));
    else
      for (std::size_t i = 0; i < dim_; ++i)
        scales.set_variance(i, weight * draws_.variance(i) + floor);
    draws_.clear();
    return {.needs_new_step_size = true};
  }

 private:
  std::size_t dim_;
  bool is_dense_;
  Moments draws_;
  Windows windows_;
};

// The S with S G S = D, for covariances D of draws and G of gradients. Directions that too few
// draws leave unexplored keep the diagonal estimate.
Array geometric_mean(const Array& of_draws, const Array& of_gradients) {
  const Array scale = sqrt(sqrt(diag(of_draws) / diag(of_gradients)));
  const Array scales = outer(scale, scale), floor = 1e-5 * eye(scale.size());
  const auto power = [](const Array& matrix, double exponent) {
    const auto [values, vectors] = linalg::eigh(matrix);
    return matmul(vectors * pow(values, exponent), vectors.T());
  };
  const Array gradients = of_gradients * scales + floor;
  const Array root = power(gradients, 0.5), inverse_root = power(gradients, -0.5);
  const Array middle = power(matmul(root, matmul(of_draws / scales + floor, root)), 0.5);
  return matmul(inverse_root, matmul(middle, inverse_root)) * scales;
}

// The scales that bring the posterior closest to a standard normal in Fisher divergence, after
// Seyboldt, Carlson and Carpenter. They are exact for a normal posterior after a few draws, so they
// change at each one, from a window that a younger one replaces now and then.
class FromGradients final : public ScaleLearner {
 public:
  FromGradients(std::size_t dim, bool is_dense)
      : dim_(dim),
        is_dense_(is_dense),
        older_{{dim, is_dense}, {dim, is_dense}},
        younger_(older_) {}

  void begin(const Point& start, Scales& scales) override {
    for (std::size_t i = 0; i < dim_; ++i)
      scales.set_variance(i, std::min(1 / std::abs(start.gradient[i]), 1.0));
  }

  Lesson learn(const Point& draw, bool has_moved, Phase phase, Scales& scales) override {
    const std::int64_t last = phase.warmup - phase.warmup * 15 / 100;
    const bool is_early = phase.step < phase.warmup * 3 / 10;
    const std::int64_t length =
        is_early ? 10 : std::max<std::int64_t>(80, is_dense_ ? 2 * dim_ : 0);
    Lesson lesson{.is_final = phase.step + length > last};
    if (phase.step >= last || !has_moved) return lesson;

    for (Window* window : {&older_, &younger_}) {
      window->draws.add(draw.position);
      window->gradients.add(draw.gradient);
    }
    const bool is_renewed =
        younger_.draws.count() >= static_cast<double>(length) && !lesson.is_final;
    if (is_renewed) {
      std::swap(older_, younger_);
      younger_.draws.clear();
      younger_.gradients.clear();
    }
    if (older_.draws.count() < 3) return lesson;
    if (is_dense_ && !is_early && is_renewed) {
      scales.set_covariance(
          jit(geometric_mean)(older_.draws.covariance(), older_.gradients.covariance()));
      lesson.needs_new_step_size = !std::exchange(has_gone_dense_, true);
    } else if (!has_gone_dense_) {
      for (std::size_t i = 0; i < dim_; ++i) {
        const double spread = older_.draws.variance(i), slopes = older_.gradients.variance(i);
        scales.set_variance(i, slopes > 0 ? std::sqrt(spread / slopes) : spread);
      }
      lesson.needs_new_step_size = !std::exchange(has_learnt_, true);
    }
    return lesson;
  }

 private:
  struct Window {
    Moments draws, gradients;
  };

  std::size_t dim_;
  bool is_dense_, has_learnt_ = false, has_gone_dense_ = false;
  Window older_, younger_;
};

}  // namespace

void Scales::set_variance(std::size_t i, double variance) {
  if (variance > 0 && variance < infinity && !is_dense()) entries_[i] = std::sqrt(variance);
}

void Scales::set_covariance(const Array& covariance) {
  Vector factor = linalg::cholesky(covariance).to_vector<double>();
  if (std::ranges::all_of(factor, [](double x) { return std::isfinite(x); }))
    entries_ = std::move(factor);
}

void Scales::require_proper(double step, const Conditional& target) const {
  constexpr double farthest = 1e50;
  for (std::size_t i = 0; i < dim_; ++i)
    if (step * of(i) > farthest)
      fail(
          "the posterior looks improper: its density does not fall off however far {:?} goes. Give "
          "that a proper prior",
          target.name_at(i));
}

void Scales::advance_densely(Vector& position, const Vector& direction, double step) const {
  for (std::size_t i = 0; i < dim_; ++i) {
    double total = 0;
    for (std::size_t j = 0; j <= i; ++j) total += entries_[i * dim_ + j] * direction[j];
    position[i] += step * total;
  }
}

void Scales::pull_back_densely(const Vector& gradient, Vector& force) const {
  std::ranges::fill(force, 0);
  for (std::size_t i = 0; i < dim_; ++i)
    for (std::size_t j = 0; j <= i; ++j) force[j] += entries_[i * dim_ + j] * gradient[i];
}

void Moments::add(const Vector& x) {
  const std::size_t dim = mean_.size();
  ++count_;
  for (std::size_t i = 0; i < dim; ++i) {
    change_[i] = x[i] - mean_[i];
    mean_[i] += change_[i] / count_;
  }
  const double weight = 1 - 1 / count_;
  if (squares_.size() == dim)
    for (std::size_t i = 0; i < dim; ++i) squares_[i] += weight * change_[i] * change_[i];
  else
    for (std::size_t i = 0; i < dim; ++i)
      for (std::size_t j = 0; j < dim; ++j)
        squares_[i * dim + j] += weight * (change_[i] * change_[j]);
}

void Moments::clear() {
  count_ = 0;
  std::ranges::fill(mean_, 0);
  std::ranges::fill(squares_, 0);
}

double Moments::variance(std::size_t i) const {
  return squares_[squares_.size() == mean_.size() ? i : i * mean_.size() + i] / (count_ - 1);
}

Array Moments::covariance() const {
  return array(squares_, {mean_.size(), mean_.size()}) / (count_ - 1);
}

bool Windows::collects(Phase phase) {
  const Span span = slow_span(phase.warmup);
  return phase.step >= span.first && phase.step < span.last;
}

bool Windows::has_ended(Phase phase) {
  const Span span = slow_span(phase.warmup);
  const auto open = [&](std::int64_t from, std::int64_t length) {
    length_ = length;
    end_ = from >= span.last               ? phase.warmup + 1
           : from + 3 * length > span.last ? span.last
                                           : from + length;
  };
  if (end_ == 0) open(span.first, span.length);
  if (phase.step + 1 < end_) return false;
  open(phase.step + 1, 2 * length_);
  return true;
}

void StepSize::restart(double size) {
  *this = {};
  centre_ = std::log(10 * size);
  latest_ = settled_ = size;
}

void StepSize::learn(double excess) {
  ++count_;
  const double root = std::sqrt(count_);
  mean_excess_ += (excess - mean_excess_) / (count_ + 10);
  const double log_size = centre_ + mean_excess_ * root / 0.05;
  mean_log_ += (log_size - mean_log_) / (root * std::sqrt(root));
  latest_ = std::exp(log_size);
  // The first few are far too large on purpose.
  if (count_ >= 10) settled_ = std::exp(mean_log_);
}

std::unique_ptr<ScaleLearner> make_scale_learner(Adaptation adaptation, Metric metric,
                                                 std::size_t dim) {
  constexpr std::size_t largest_dense = 10'000;
  const bool is_dense = metric == Metric::dense && dim > 1;
  if (is_dense && dim > largest_dense)
    fail("a dense metric serves at most {} coordinates, not {}", largest_dense, dim);
  if (adaptation == Adaptation::windows) return std::make_unique<FromWindows>(dim, is_dense);
  return std::make_unique<FromGradients>(dim, is_dense);
}

}  // namespace cotan::prob::impl
