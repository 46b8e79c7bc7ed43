#include "backends/cpu/support.hpp"

#include "core/thread_pool.hpp"

#include <cstring>

namespace cotan::detail {

void run_tasks(Task task, void* closure, std::int64_t count) noexcept {
  parallel_for(count, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) task(closure, index);
  });
}

void record_failure(loops::CallFrame* frame, const loops::Check* check, const std::uint8_t* holds,
                    const std::int64_t* values, const std::int64_t* limits) noexcept {
  std::size_t lane = 0;
  while (holds[lane] != 0) ++lane;
  frame->failure.record(*check, values[lane], limits[lane]);
}

void apply_to_lanes(double (*function)(double, double), double* x, const double* y,
                    std::int64_t lanes) noexcept {
  for (std::int64_t i = 0; i < lanes; ++i) x[i] = function(x[i], y[i]);
}

void copy_unless_same(void* to, const void* from, std::int64_t bytes) noexcept {
  if (to != from) std::memcpy(to, from, static_cast<std::size_t>(bytes));
}

}  // namespace cotan::detail
