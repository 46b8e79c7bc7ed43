#include "compile/timing.hpp"

#include "loops/rewriter.hpp"

#include <fmt/format.h>

#include <chrono>
#include <list>
#include <mutex>

namespace cotan::detail {
namespace {

using namespace loops;

double microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(now).count();
}

struct LaunchTimes {
  int program;
  Bits kernel;
  double best = INFINITY, total = 0;
  std::int64_t count = 0;
};

struct Profile {
  std::mutex mutex;
  std::list<LaunchTimes> launches;
  int programs = 0;

  static Profile& get() {
    static auto* const profile = [] {  // outlives jitted functions that are globals
      (void)std::atexit([] { get().print(); });
      return new Profile;
    }();
    return *profile;
  }

  void print() const {
    for (const auto& [program, kernel, best, total, count] : launches)
      fmt::print(stderr, "program {} kernel {:3}: best {:9.2f} µs, {:9.2f} ms in {} launches\n",
                 program, kernel, best, total / 1000, count);
  }
};

class LaunchTimer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Id id) override {
    if (from[id].op != Op::launch) return copy(id);
    LaunchTimes* times = &Profile::get().launches.emplace_back(
        LaunchTimes{Profile::get().programs, from[id].immediate});
    const auto start = [](CallFrame&, const Bits*) { return std::bit_cast<Bits>(microseconds()); };
    const auto stop = [times](CallFrame&, const Bits* started) {
      const double time = microseconds() - std::bit_cast<double>(*started);
      times->best = std::min(times->best, time);
      times->total += time;
      ++times->count;
      return Bits{0};
    };
    const Value started = to.call({"start", start}, i64, {});
    copy(id);
    to.call({"stop", stop}, i64, {&started, 1});
  }
};

}  // namespace

void time_launches(Program& program) {
  const std::lock_guard lock(Profile::get().mutex);
  program.host = LaunchTimer(program.host).run();
  ++Profile::get().programs;
}

}  // namespace cotan::detail
