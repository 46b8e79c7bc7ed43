// Checks and times kernels on the default device, and prints each beside its target.
#pragma once

#include <cotan/cotan.hpp>

#include <functional>
#include <string>
#include <vector>

namespace gpu_limits {

/// What a result should hold at a position in row-major order.
using Expected = std::function<double(std::int64_t)>;

struct Kernel {
  std::string name;
  double work;  // in bytes or in floating-point operations
  std::function<std::vector<cotan::Array>()> run;
  std::vector<Expected> expected;  // of each result of the first run
};

/// The best time per call, with many calls queued before each wait.
double queued_time(const std::function<void()>& call);

class Report {
 public:
  /// Starts a table. Its rates are billions of units of work a second.
  void start(std::string_view title, std::string_view unit, double target_share);
  /// A row for what others are measured against.
  void add_yardstick(std::string_view name, double work, double seconds) const;
  /// Runs a kernel. `best_rate` is the work a second that would be a share of 100%.
  void add(const Kernel& kernel, double best_rate);
  void finish() const;

  [[nodiscard]] bool has_wrong_results() const { return wrong_ > 0; }

 private:
  double target_share_ = 0;
  int rows_ = 0, met_ = 0, wrong_ = 0;
};

}  // namespace gpu_limits
