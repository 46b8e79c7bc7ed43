#include "gpu/on_gpu.hpp"

#include <cmath>

namespace cotan::test {

void OnGpu::expect_close(const Arrays& on_gpu, const Arrays& on_cpu) const {
  ASSERT_EQ(on_gpu.size(), on_cpu.size());
  for (std::size_t i = 0; i < on_gpu.size(); ++i) {
    SCOPED_TRACE("result " + std::to_string(i));
    EXPECT_EQ(on_gpu[i].device(), gpu);
    const Host expected = to_host(on_cpu[i]);
    Real largest = 1;
    for (const Real value : expected.values)
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    EXPECT_TRUE(
        matches(to_host(on_gpu[i]), expected, {.narrow = 2e-5, .wide = 1e-11, .floor = largest}));
  }
}

detail::Counters OnGpu::expect_same(const Function& f, const Arrays& inputs,
                                    Location location) const {
  const testing::ScopedTrace trace(location.file_name(), static_cast<int>(location.line()), "");
  const auto jitted = jit([&](const Arrays& traced) { return f(traced); });
  const Arrays expected = jitted(inputs), placed = device_put(inputs, gpu);
  expect_close(jitted(placed), expected);
  // Moved in, the arguments may be overwritten in place.
  Arrays fresh = device_put(inputs, gpu), results;
  const detail::Counters warm = counted([&] { results = jitted(std::move(fresh)); });
  expect_close(results, expected);
  return warm;
}

void OnGpu::expect_same_for_each(const Op& op, const std::vector<Arrays>& calls,
                                 Location location) const {
  Arrays inputs;
  for (const Arrays& operands : calls)
    inputs.insert(inputs.end(), operands.begin(), operands.end());
  const auto all = [&](const Arrays& traced) {
    Arrays results;
    auto next = traced.begin();
    for (const Arrays& operands : calls) {
      const auto first = std::exchange(next, next + std::ssize(operands));
      results.push_back(call(op, Arrays(first, next)));
    }
    return results;
  };
  expect_same(all, inputs, location);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace cotan::test
