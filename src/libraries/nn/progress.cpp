#include <cotan/nn/training.hpp>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace cotan::nn {
namespace {

constexpr double seconds_between_draws = 0.1;
constexpr std::size_t bar_width = 24;

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A line that wrapped could not be drawn over.
void replace_line(int descriptor, std::string line) {
  if (winsize size{};
      ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && line.size() >= size.ws_col)
    line.resize(size.ws_col - 1U);
  line.insert(0, "\r\x1b[K");
  [[maybe_unused]] const auto written = write(descriptor, line.data(), line.size());
}

}  // namespace

ProgressBar::ProgressBar(std::int64_t steps, ProgressOptions options)
    : options_(std::move(options)),
      is_shown_(isatty(options_.descriptor) != 0),
      steps_(std::max<std::int64_t>(steps, 1)),
      started_(seconds_now()),
      drawn_(started_ - 2 * seconds_between_draws) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  std::ranges::replace_if(options_.title, is_control, ' ');
}

ProgressBar::~ProgressBar() {
  if (is_shown_ && done_ > 0) replace_line(options_.descriptor, "");
}

void ProgressBar::advance(const Array& loss) {
  ++done_;
  if (!is_shown_ || seconds_now() - drawn_ < seconds_between_draws) return;
  const std::string note =
      loss.has_value() ? fmt::format("  loss {:.4f}", loss.item<double>()) : "";
  drawn_ = seconds_now();
  const double share = std::min(1.0, static_cast<double>(done_) / static_cast<double>(steps_));
  const std::string filled(static_cast<std::size_t>(share * bar_width), '#');
  replace_line(options_.descriptor,
               fmt::format("{}{}[{:<{}}] {}/{}{}  {:.0f} s left", options_.title,
                           options_.title.empty() ? "" : " ", filled, bar_width, done_, steps_,
                           note, (drawn_ - started_) * (1 / share - 1)));
}

}  // namespace cotan::nn
