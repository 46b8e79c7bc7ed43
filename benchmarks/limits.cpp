// What the machine can do with every core: multiply-adds, and copies of each size that is asked
// for. Threads never wait for each other here, so no library's pool can do better.
#include <cotan/threads.hpp>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstring>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

// The least time in which every thread did its `work`, which `prepare` makes on that thread.
template <class Prepare>
double best_time_on_all(Prepare prepare) {
  constexpr int rounds = 40;
  std::vector<Clock::time_point> marks;
  std::barrier together(cotan::num_threads(), [&]() noexcept { marks.push_back(Clock::now()); });
  {
    std::vector<std::jthread> threads(cotan::num_threads());
    for (std::jthread& thread : threads)
      thread = std::jthread([&] {
        auto work = prepare();
        for (int round = 0; round <= rounds; ++round) {
          work();
          together.arrive_and_wait();
        }
      });
  }
  Clock::duration best = Clock::duration::max();
  for (int round = 0; round < rounds; ++round)
    best = std::min(best, marks[round + 1] - marks[round]);
  return std::chrono::duration<double>(best).count();
}

constexpr int chains = 12, steps = 1 << 20;

template <int bytes>
[[gnu::always_inline]] inline void multiply_and_add() {
  using Vector [[gnu::vector_size(bytes)]] = float;
  static volatile float opaque = 0.5;
  const Vector factor = Vector{} + opaque;
  Vector sums[chains];
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int step = 0; step < steps; ++step)
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  for (const Vector& sum : sums) [[maybe_unused]]
    const volatile Vector kept = sum;
}

struct Peak {
  void (*run)();
  int lanes;
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] void with_avx512() { multiply_and_add<64>(); }
[[gnu::target("avx2,fma")]] void with_avx2() { multiply_and_add<32>(); }
#endif

Peak widest_peak() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return {with_avx512, 16};
  if (__builtin_cpu_supports("avx2")) return {with_avx2, 8};
#endif
  return {[] { multiply_and_add<16>(); }, 4};
}

// Of f32, a second.
double multiply_adds() {
  const Peak peak = widest_peak();
  return 1.0 * cotan::num_threads() * chains * steps * peak.lanes /
         best_time_on_all([&] { return peak.run; });
}

// Bytes read and written a second, where they number `bytes` in all. Which caches hold them
// decides.
double bandwidth(std::size_t bytes) {
  const std::size_t share = bytes / 2 / cotan::num_threads() + 1, repeats = (1 << 26) / share + 1;
  const double seconds = best_time_on_all([&] {
    return [&, from = std::vector<char>(share, 1), to = std::vector<char>(share)]() mutable {
      for (std::size_t i = 0; i < repeats; ++i) {
        std::memcpy(to.data(), from.data(), share);
        asm volatile("" : : "r"(to.data()) : "memory");
      }
    };
  });
  return static_cast<double>(2 * share * repeats) * cotan::num_threads() / seconds;
}

}  // namespace

int main(int argc, char** argv) {
  std::cout << multiply_adds() << '\n';
  for (int i = 1; i < argc; ++i) std::cout << bandwidth(std::stoull(argv[i])) << '\n';
}
