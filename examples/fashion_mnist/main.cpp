// Trains a classifier on Fashion-MNIST. classifier.cpp is the part that shows cotan at work.
#include "classifier.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <iostream>

namespace {

constexpr const char* packaged_data = "/usr/share/datasets/fashion-mnist";
constexpr int epoch_count = 10;

void run(const std::filesystem::path& folder) {
  using namespace fashion_mnist;
  const Dataset data = load_dataset(folder);
  std::cout << "training on " << data.train.labels.size() << " images from " << folder.string()
            << std::endl;

  Progress progress(std::cout, isatty(STDOUT_FILENO) != 0);
  const auto start = std::chrono::steady_clock::now();
  const Network network = train(data.train, epoch_count, progress);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  std::cout << fmt::format("trained in {:.1f} s, compilation included\n", elapsed.count());
  std::cout << fmt::format("test accuracy: {:.2f}%\n", 100 * accuracy(network, data.test));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "Usage: fashion_mnist [FOLDER]\n"
              << "FOLDER holds the four IDX files, plain or gzipped. The default is "
              << packaged_data << ".\n";
    return 2;
  }
  run(argc == 2 ? argv[1] : packaged_data);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
