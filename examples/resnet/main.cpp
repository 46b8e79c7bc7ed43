// Prints the five likeliest of ImageNet's classes for a picture.
#include "image.hpp"

#include <cotan/cotan.hpp>

#include <fstream>
#include <iomanip>
#include <iostream>

namespace {

constexpr const char* usage =
    "Usage: resnet FOLDER PICTURE [NAMES]\n"
    "FOLDER holds timm/resnet18.a1_in1k. NAMES is a text file with a line for each class.\n";

std::vector<std::string> read_names(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> names;
  for (std::string line; std::getline(file, line);) names.push_back(line);
  if (names.size() != 1000)
    throw cotan::Error(path + " does not have a line for each of 1000 classes");
  return names;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << usage;
    return 2;
  }
  const std::vector names = argc == 4 ? read_names(argv[3]) : std::vector<std::string>(1000);
  const resnet::Image image = resnet::prepare(resnet::read_picture(argv[2]));
  const auto [chances, classes] = cotan::top_k(softmax(resnet::load(argv[1])(image))(0), 5);
  for (int i = 0; i < 5; ++i) {
    const int label = classes(i).item<int>();
    std::cout << std::fixed << std::setprecision(1) << std::setw(5)
              << 100 * chances(i).item<double>() << "%  class " << label << "  " << names[label]
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
