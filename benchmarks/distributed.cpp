// Under mpirun, with one thread to a rank: the links, and data-parallel steps beside the model of
// docs/distributed.md. It prints a name and a number on each line.
#include "measure.hpp"
#include "steps.hpp"

#include <cotan/distributed/mpi.hpp>

#include <sys/mman.h>

#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;
using Ranks = ct::distributed::Communicator;

// The best time of the slowest rank, for each call. The calls take turns.
std::vector<double> best_times(const std::vector<std::function<void()>>& calls) {
  const auto slowest = [](const std::function<void()>& call, int repeats) {
    MPI_Barrier(MPI_COMM_WORLD);
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < repeats; ++i) call();
    double seconds = seconds_since(start);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / repeats;
  };
  std::vector<double> best;
  for (const auto& call : calls) best.push_back(slowest(call, 1));
  double spent = 0;
  for (int round = 0; round < 5 || spent < 3; ++round)
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const int repeats = 1 + static_cast<int>(0.01 / best[i]);
      const double seconds = slowest(calls[i], repeats);
      best[i] = std::min(best[i], seconds);
      spent += seconds * repeats;
    }
  return best;
}

void report(const Ranks& world, const std::string& name, double value) {
  if (world.rank() == 0) std::cout << name << ' ' << value << std::endl;
}

void time_sum(const Ranks& world, const std::string& name, int count) {
  const Array x = ct::ones({count});
  const auto summed = ct::jit([&](const Array& a) { return world.all_reduce(a); });
  // On huge pages, as cotan's arrays are, since MPI copies from those faster.
  constexpr std::size_t page = 2 << 20;
  const std::size_t bytes = (count * sizeof(float) / page + 1) * page;
  const std::unique_ptr<float, void (*)(void*)> memory(
      static_cast<float*>(std::aligned_alloc(page, 2 * bytes)), std::free);
  madvise(memory.get(), 2 * bytes, MADV_HUGEPAGE);
  float *const from = memory.get(), *const to = from + bytes / sizeof(float);
  std::fill_n(from, count, 1);
  const std::vector times =
      best_times({[&] { (void)summed(x); },
                  [&] { MPI_Allreduce(from, to, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }});
  report(world, name + "_bytes", 4.0 * count);
  report(world, name, times[0]);
  report(world, name + "_bare", times[1]);
}

template <class Loss>
void time_step(const Ranks& world, const std::string& name, Loss loss, const Mlp& net,
               const Array& x) {
  const auto step = [&](std::optional<std::int64_t> bucket_bytes) -> std::function<void()> {
    const auto f = ct::jit([=](const Mlp& now, const Array& rows, const Array& labels) {
      const Mlp slopes = ct::grad(loss)(now, rows, labels);
      return descended(
          now, bucket_bytes ? world.average(slopes, {.bucket_bytes = *bucket_bytes}) : slopes);
    });
    return [=, own = world.own_rows(std::pair{x, ct::arange(x.shape(0)) % 10})] {
      (void)f(net, own.first, own.second);
    };
  };
  const std::vector times =
      best_times({step({}), step(INT64_MAX), step(ct::distributed::AverageOptions().bucket_bytes)});
  double bytes = 0;
  for (const Array& leaf : ct::tree_leaves(net)) bytes += 4.0 * leaf.size().value();
  report(world, name + "_bytes", bytes);
  report(world, name + "_alone", times[0]);
  report(world, name + "_one_bucket", times[1]);
  report(world, name, times[2]);
}

}  // namespace

int main() try {
  const Ranks world = ct::distributed::world();
  ct::set_num_threads(1);
  if (world.size() > 1) {
    time_sum(world, "small_sum", 1);
    time_sum(world, "large_sum", 1 << 22);
  }
  Inputs inputs;
  const Array images = inputs.next({64, 28, 28, 1});
  time_step(world, "cnn", cnn_loss, next_cnn(inputs), images);
  const Mlp wide{next_dense(inputs, 1024, 1024, 0.01), next_dense(inputs, 1024, 1024, 0.01),
                 next_dense(inputs, 1024, 1024, 0.01)};
  time_step(world, "wide", mlp_loss, wide, inputs.next({1024, 1024}));
} catch (const ct::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
