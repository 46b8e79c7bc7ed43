#include "progress.hpp"

#include <fmt/core.h>

#include <ostream>

namespace fashion_mnist {

using namespace std::chrono_literals;

void Progress::start_epoch(int epoch, int epoch_count, std::int64_t step_count) {
  title_ = fmt::format("epoch {:2}/{}", epoch + 1, epoch_count);
  step_count_ = step_count;
  steps_done_ = 0;
  started_ = drawn_ = Clock::now();
}

void Progress::finish_step(const cotan::Array& total_loss) {
  ++steps_done_;
  if (is_terminal_ && Clock::now() - drawn_ > 100ms) draw(total_loss.item<double>());
}

void Progress::finish_epoch(const cotan::Array& total_loss) {
  draw(total_loss.item<double>());
  out_ << std::endl;
}

void Progress::draw(double total_loss) {
  drawn_ = Clock::now();
  const auto steps = static_cast<double>(steps_done_);
  const std::chrono::duration<double, std::milli> elapsed = drawn_ - started_;
  if (is_terminal_) out_ << "\r\x1b[K";  // back to the start of a cleared line
  out_ << fmt::format("{}  step {:3}/{}  loss {:.4f}  {:.2f} ms per step", title_, steps_done_,
                      step_count_, total_loss / steps, elapsed.count() / steps)
       << std::flush;
}

}  // namespace fashion_mnist
