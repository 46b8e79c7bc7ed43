// Reports on training: a line for each epoch, which on a terminal is redrawn as the epoch runs.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace fashion_mnist {

class Progress {
 public:
  Progress(std::ostream& out, bool is_terminal) : out_(out), is_terminal_(is_terminal) {}

  void start_epoch(int epoch, int epoch_count, std::int64_t step_count);
  void finish_step(double loss);
  void finish_epoch();

 private:
  using Clock = std::chrono::steady_clock;

  void draw();

  std::ostream& out_;
  bool is_terminal_;
  std::string title_;
  std::int64_t step_count_ = 0, steps_done_ = 0;
  double total_loss_ = 0;
  Clock::time_point started_, drawn_;
};

}  // namespace fashion_mnist
