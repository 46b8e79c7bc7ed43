#include "demo.hpp"

#include "options.hpp"

#include <cotan/tree.hpp>

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <vector>

namespace fashion_mnist {
namespace {

void run(const Options& options, const Team& team) {
  std::ostream log(team.reports ? std::cout.rdbuf() : nullptr);
  const cotan::Device device = team.device(options.device);
  const Dataset data = cotan::device_put(load_dataset(options.folder), device);
  log << "training on " << device;
  if (device != cotan::cpu()) log << " (" << device.name() << ')';
  if (team.size > 1) log << " on each of " << team.size << " ranks";
  log << " with " << data.train.labels.size() << " images from " << options.folder.string()
      << std::endl;

  const auto start = std::chrono::steady_clock::now();
  const Network network = train(data.train, options.epoch_count, log, team);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  log << fmt::format("trained in {:.1f} s, compilation included\n", elapsed.count());
  log << fmt::format("test accuracy: {:.2f}%\n", 100 * accuracy(network, data.test));
}

}  // namespace

int run_demo(int argc, char** argv, const Team& team) try {
  const std::optional options = parse_options(std::vector<std::string_view>(argv + 1, argv + argc));
  if (!options) {
    if (team.reports) std::cerr << usage();
    return 2;
  }
  run(*options, team);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace fashion_mnist
