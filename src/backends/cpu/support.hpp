// The functions that generated code calls.
#pragma once

#include "loops/call_frame.hpp"

namespace cotan::detail {

using Task = void (*)(void* closure, std::int64_t index);

void run_tasks(Task task, void* closure, std::int64_t count) noexcept;

/// Records the first lane whose byte in `holds` is 0. There is one.
void record_failure(loops::CallFrame* frame, const loops::Check* check, const std::uint8_t* holds,
                    const std::int64_t* values, const std::int64_t* limits) noexcept;

/// Sets `x[i] = function(x[i], y[i])` for each lane.
void apply_to_lanes(double (*function)(double, double), double* x, const double* y,
                    std::int64_t lanes) noexcept;

void copy_unless_same(void* to, const void* from, std::int64_t bytes) noexcept;

}  // namespace cotan::detail
