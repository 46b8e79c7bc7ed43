// A schedule computes in f64, so that it is as exact as a rate that is a C++ number.
#include <cotan/elementwise.hpp>
#include <cotan/optim.hpp>

#include <numbers>

namespace cotan::optim {
namespace {

void require_steps(std::int64_t steps, std::int64_t least, Location location) {
  const detail::CallSite site(location);
  if (steps < least)
    throw Error("this schedule needs at least " + std::to_string(least) + " steps, not " +
                std::to_string(steps));
}

Array share_of(const Array& step, std::int64_t steps) { return step.astype(f64) / steps; }

}  // namespace

Schedule linear_schedule(double first, double last, std::int64_t steps, Location location) {
  require_steps(steps, 1, location);
  return
      [=](const Array& step) { return first + (last - first) * minimum(share_of(step, steps), 1); };
}

Schedule cosine_schedule(double first, double last, std::int64_t steps, Location location) {
  require_steps(steps, 1, location);
  return [=](const Array& step) {
    return last +
           (first - last) / 2 * (1 + cos(std::numbers::pi * minimum(share_of(step, steps), 1)));
  };
}

Schedule exponential_schedule(double first, double factor, std::int64_t steps, Location location) {
  require_steps(steps, 1, location);
  return [=](const Array& step) { return first * pow(factor, share_of(step, steps)); };
}

Schedule step_schedule(double first, double factor, std::vector<std::int64_t> milestones) {
  return [=](const Array& step) {
    Array rate = scalar(first, f64);
    for (const std::int64_t milestone : milestones)
      rate = where(step >= milestone, factor * rate, rate);
    return rate;
  };
}

Schedule with_warmup(std::int64_t steps, Schedule then, Location location) {
  require_steps(steps, 0, location);
  return [=](const Array& step) {
    return then(maximum(step - steps, 0)) * minimum(share_of(step + 1, steps + 1), 1);
  };
}

}  // namespace cotan::optim
