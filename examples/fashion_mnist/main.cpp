// Trains a classifier on Fashion-MNIST. classifier.cpp is the part that shows cotan at work.
#include "classifier.hpp"
#include "options.hpp"

#include <cotan/tree.hpp>

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <vector>

namespace {

using namespace fashion_mnist;

void run(const Options& options) {
  const cotan::Device device = cotan::device_named(options.device);
  const Dataset data = cotan::device_put(load_dataset(options.folder), device);
  std::cout << "training on " << device;
  if (device != cotan::cpu()) std::cout << " (" << device.name() << ')';
  std::cout << " with " << data.train.labels.size() << " images from " << options.folder.string()
            << std::endl;

  const auto start = std::chrono::steady_clock::now();
  const Network network = train(data.train, options.epoch_count, std::cout);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  std::cout << fmt::format("trained in {:.1f} s, compilation included\n", elapsed.count());
  std::cout << fmt::format("test accuracy: {:.2f}%\n", 100 * accuracy(network, data.test));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional options = parse_options(std::vector<std::string_view>(argv + 1, argv + argc));
  if (!options) {
    std::cerr << usage();
    return 2;
  }
  run(*options);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
