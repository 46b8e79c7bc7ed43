// Times the scalar workloads as exported C, against the JIT's code. Usage: exported_c [COMMAND]
#include "arm.hpp"
#include "inputs.hpp"
#include "measure.hpp"
#include "scalar_expression.hpp"
#include "stencil.hpp"

#include <cotan/export.hpp>
#include <cotan/sparse.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace {

namespace ct = cotan;
namespace fs = std::filesystem;

// The library stays open until the program ends.
void* built(const ct::Graph& graph, const std::string& name, const std::string& compiler) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("cotan-exported-{}", getpid());
  fs::create_directories(folder);
  const ct::CFiles files = ct::to_c(graph, name);
  std::ofstream(folder / (name + ".h")) << files.header;
  std::ofstream(folder / (name + ".c")) << files.source;
  const std::string command = fmt::format("cd '{0}' && {1} -shared -fPIC {2}.c -lm -o {2}.so",
                                          folder.native(), compiler, name);
  void* const library = std::system(command.c_str()) == 0
                            ? dlopen((folder / (name + ".so")).c_str(), RTLD_NOW)
                            : nullptr;
  fs::remove_all(folder);
  if (library == nullptr) throw ct::Error("this failed: " + command);
  return library;
}

template <class F>
void compare(const std::string& name, F f, const ct::Shape& shape, const std::string& compiler) {
  const ct::Graph graph = ct::make_graph(f, ct::Spec{ct::f64, shape});
  const ct::Executable jitted(graph, {.threads = 1});
  const Clock::time_point start = Clock::now();
  void* const library = built(graph, name, compiler);
  const double build_s = seconds_since(start);
  const auto run = reinterpret_cast<int (*)(const double*, double*, void*, std::size_t)>(
      dlsym(library, (name + "_run").c_str()));
  const auto bytes =
      reinterpret_cast<std::size_t (*)()>(dlsym(library, (name + "_workspace_bytes").c_str()));

  const std::vector<double> x = Inputs(ct::f64).next(shape).to_vector<double>();
  std::vector<double> expected(jitted.output_specs()[0].shape.count().value()), y = expected;
  std::vector<std::byte> workspace(bytes());
  const double jit_s = best_time([&](long calls) {
    for (long i = 0; i < calls; ++i) jitted.run({x}, {expected});
  });
  const double c_s = best_time([&](long calls) {
    for (long i = 0; i < calls; ++i) run(x.data(), y.data(), workspace.data(), workspace.size());
  });
  if (!ct::allclose(ct::array(y), ct::array(expected))) throw ct::Error(name + " disagrees");
  fmt::print("| `{}` | {:.4g} µs | {:.4g} µs | {:.2f}× | {:.1f} s |\n", name, jit_s * 1e6,
             c_s * 1e6, jit_s / c_s, build_s);
}

auto scalar_gradient(int operations) {
  return ct::grad([=](const ct::Array& x) { return scalar_expression(x, operations); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string compiler = argc > 1 ? argv[1] : "cc -O3 -march=native -fno-math-errno";
  fmt::print("{}\n\n| workload | JIT | C | speed of C | compiling C |\n|---|---|---|---|---|\n",
             compiler);
  compare("scalar_1k", scalar_gradient(1'000), {16}, compiler);
  compare("scalar_10k", scalar_gradient(10'000), {16}, compiler);
  compare("arm", ct::grad(effort), {21}, compiler);
  const ct::Spec grid{ct::f64, {stencil_side, stencil_side}};
  compare("stencil", ct::sparse_jacobian(stencil_residual, grid), grid.shape, compiler);
} catch (const cotan::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
