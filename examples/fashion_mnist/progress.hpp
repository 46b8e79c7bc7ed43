// Reports on training: a line for each epoch, which on a terminal is redrawn as the epoch runs.
#pragma once

#include <cotan/array.hpp>

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace fashion_mnist {

class Progress {
 public:
  Progress(std::ostream& out, bool is_terminal) : out_(out), is_terminal_(is_terminal) {}

  void start_epoch(int epoch, int epoch_count, std::int64_t step_count);
  // `total_loss` is that of the epoch so far. It is read only to be drawn, as that waits for a GPU.
  void finish_step(const cotan::Array& total_loss);
  void finish_epoch(const cotan::Array& total_loss);

 private:
  using Clock = std::chrono::steady_clock;

  void draw(double total_loss);

  std::ostream& out_;
  bool is_terminal_;
  std::string title_;
  std::int64_t step_count_ = 0, steps_done_ = 0;
  Clock::time_point started_, drawn_;
};

}  // namespace fashion_mnist
