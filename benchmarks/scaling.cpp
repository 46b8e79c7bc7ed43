// What ten times the size costs in time and in memory, for tracing, compiling, loading and
// sampling.
#include "scalar_expression.hpp"

#include <cotan/export.hpp>
#include <cotan/io.hpp>
#include <cotan/prob.hpp>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>

namespace {

namespace ct = cotan;
namespace prob = ct::prob;
using ct::Array;

const std::filesystem::path folder =
    std::filesystem::temp_directory_path() / ("cotan-scaling-" + std::to_string(getpid()));

struct Task {
  const char* name;
  int usual_size;
  void (*run)(int size);
  void (*prepare)(int size) = [](int) {};
};

ct::Graph scalar_gradient(int operations) {
  return ct::make_graph(ct::grad([=](Array x) { return scalar_expression(x, operations); }),
                        ct::Spec{ct::f64, {16}});
}

void compile_layers(int count) {
  const auto loss = [=](std::vector<Array> weights, Array x) {
    for (const Array& w : weights) x = x + ct::tanh(ct::matmul(x, w));
    return ct::sum(x * x);
  };
  (void)ct::jit(ct::grad(loss))
      .compile(std::vector(count, ct::zeros({32, 32})), ct::zeros({16, 32}));
}

void compile_loops(int count) {
  const auto in_turn = [=](Array x) {
    for (int k = 0; k < count; ++k)
      x = ct::fori_loop(0, 3, [=](Array, Array y) { return ct::sin(y) + k; }, x);
    return ct::sum(x);
  };
  (void)ct::jit(ct::grad(in_turn)).compile(ct::Spec{ct::f32, {100}});
}

void write_table(int rows) {
  std::ofstream file(folder / "a.csv");
  file << "id,x,group\n";
  for (int i = 0; i < rows; ++i) file << i << ',' << i * 0.37 << ",g" << i % 1000 << '\n';
}

void write_json(int count) {
  std::ofstream file(folder / "a.json");
  file << "{\"x\": [0";
  for (int i = 1; i < count; ++i) file << ',' << i * 0.37;
  file << "]}";
}

void sample(int draws, int observations) {
  const auto model = [](prob::Model& m, Array y) {
    const Array mean = m.sample("mean", prob::Normal(0, 1), {20});
    m.observe("y", prob::Normal(mean, m.sample("sd", prob::HalfNormal(1))), y);
  };
  const Array y = ct::random::normal(ct::random::key(0), {observations / 20, 20}, ct::f64);
  (void)prob::sample([&](prob::Model& m) { model(m, y); }, prob::Nuts{},
                     {.chains = 2, .warmup = draws, .draws = draws, .seed = 1, .progress = false});
}

const Task tasks[] = {
    {"trace a gradient, ops", 100'000, [](int n) { (void)scalar_gradient(n); }},
    {"compile scalar code, ops", 100'000,
     [](int n) { const ct::Executable program(scalar_gradient(n)); }},
    {"compile a network, layers", 100, compile_layers},
    {"compile loops, count", 20, compile_loops},
    {"load an array, MiB", 50, [](int) { (void)ct::io::load(folder / "a.npy"); },
     [](int n) { ct::io::save(folder / "a.npy", ct::ones({n, 1 << 18})); }},
    {"load .npz, arrays", 2000, [](int) { (void)ct::io::load_all(folder / "a.npz"); },
     [](int n) { ct::io::save(folder / "a.npz", std::vector(n, ct::ones({256}))); }},
    {"load .safetensors, arrays", 2000,
     [](int) { (void)ct::io::load_all(folder / "a.safetensors"); },
     [](int n) { ct::io::save(folder / "a.safetensors", std::vector(n, ct::ones({256}))); }},
    {"load CSV, rows", 100'000, [](int) { (void)ct::io::load_all(folder / "a.csv"); }, write_table},
    {"load JSON, numbers", 1'000'000, [](int) { (void)ct::io::load_all(folder / "a.json"); },
     write_json},
    {"load a program, ops", 100'000, [](int) { (void)ct::io::load_program(folder / "a.cotan"); },
     [](int n) { ct::io::save_program(folder / "a.cotan", scalar_gradient(n)); }},
    {"sample, draws", 5000, [](int n) { sample(n, 1000); }},
    {"sample, observations", 20'000, [](int n) { sample(500, n); }}};

struct Cost {
  double seconds, mebibytes;
};

double status_in_mebibytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;)
    if (word == key && status >> word) return std::stod(word) / 1024;
  return 0;
}

void in_child(const std::function<void()>& action) {
  std::fflush(stdout);
  if (fork() == 0) action(), _exit(0);
  if (int status = 0; wait(&status) < 0 || status != 0) std::exit(1);
}

// Each run has a process to itself, for its peak of memory. The best of three counts.
Cost cost_of(const Task& task, int size) {
  static auto* const cost = static_cast<Cost*>(
      mmap(nullptr, sizeof(Cost), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  in_child([&] { task.prepare(size); });
  cost->seconds = 1e9;
  for (int round = 0; round < 3; ++round)
    in_child([&] {
      (void)ct::jit(ct::sin)(ct::ones({100}));  // starts the back end
      const double before = status_in_mebibytes("VmRSS:");
      const auto start = std::chrono::steady_clock::now();
      task.run(size);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      *cost = {std::min(cost->seconds, time.count()), status_in_mebibytes("VmHWM:") - before};
    });
  return *cost;
}

}  // namespace

int main(int argc, char** argv) {
  std::filesystem::create_directories(folder);
  std::printf("%-28s%9s%10s%10s%8s%8s%8s%8s\n", "", "size", "s", "10×, s", "ratio", "MiB", "10×",
              "ratio");
  for (const Task& task : tasks) {
    if (argc > 1 && !std::string_view(task.name).starts_with(argv[1])) continue;
    const Cost usual = cost_of(task, task.usual_size), large = cost_of(task, 10 * task.usual_size);
    std::printf("%-28s%9d%10.3f%9.3f%8.1f%8.0f%7.0f%8.1f\n", task.name, task.usual_size,
                usual.seconds, large.seconds, large.seconds / usual.seconds, usual.mebibytes,
                large.mebibytes, large.mebibytes / usual.mebibytes);
  }
  std::filesystem::remove_all(folder);
}
