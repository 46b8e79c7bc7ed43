// Reads the files in references/. The operands and the digest mirror those of
// tools/make_references.py.
#include "ops/table.hpp"

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace cotan::test {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

/// The lines under each heading.
std::map<std::string, Words> read_references() {
  std::map<std::string, Words> sections;
  const char* moved = std::getenv("COTAN_SOURCE_DIR");  // the GPU bundle brings its own copy
  const std::string root = moved != nullptr ? moved : COTAN_SOURCE_DIR;
  for (const auto& entry : std::filesystem::directory_iterator(root + "/tests/ops/references")) {
    std::ifstream file(entry.path());
    Words* section = nullptr;
    for (std::string line; std::getline(file, line);)
      if (!line.starts_with("  "))
        (section = &sections[line])->clear();
      else if (section != nullptr)
        section->push_back(line.substr(2));
  }
  return sections;
}

DType parse_dtype(const std::string& name) {
  for (const DType dtype : every_dtype)
    if (to_string(dtype) == name) return dtype;
  throw std::runtime_error("a reference file names an unknown dtype, " + name);
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  if (text != "()")
    for (const std::string& size : split(text, 'x')) shape.push_back(std::stoll(size));
  return shape;
}

Real element(int n, DType dtype) {
  if (dtype == bool_) return n % 3 == 0;
  if (is_floating(dtype)) return (n - 2046.25L) / 1024;
  return n % 251 - (is_signed_integer(dtype) ? 125 : 0);
}

Host make_operand(const std::string& text, std::size_t position, DType dtype) {
  const Words parts = split(text, '<');
  const int bound = parts.size() == 2 ? std::stoi(parts[1]) : 0;
  Host x = filled(parse_shape(parts[0]), 0, bound > 0 ? i32 : dtype);
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const int n = scattered(i, position);
    x.values[i] = bound > 0 ? n % (2 * bound) - bound : element(n, dtype);
  }
  return x;
}

/// A line is `operands|dtypes|shape|values`. A dtype is `i8`, or `i8>i32` if the result's differs.
void add_cases(const std::string& line, std::vector<Case>& cases) {
  Words fields = split(line, '|');
  fields.resize(4);
  for (const std::string& dtypes : split(fields[1], ' ')) {
    const Words names = split(dtypes, '>');
    Case next{.dtype = parse_dtype(names.front()),
              .expected = {parse_dtype(names.back()), parse_shape(fields[2]), {}},
              .margin = {.narrow = 1e-5, .wide = 1e-11, .floor = 1}};
    for (const std::string& operand : split(fields[0], ' ')) {
      next.operands.push_back(make_operand(operand, next.operands.size(), next.dtype));
      if (next.operands.back().values.size() > scatter_period) next.is_smooth = false;
    }
    for (const std::string& word : split(fields[3], ' ')) {
      if (word == "digest") {
        next.is_digest = true;
      } else {
        next.expected.values.push_back(std::stold(word));
        if (!std::isfinite(next.expected.values.back())) next.is_smooth = false;
      }
    }
    cases.push_back(std::move(next));
  }
}

}  // namespace

int scattered(std::size_t i, std::size_t stream) {
  return static_cast<int>((i * (1543 + 202 * stream) + 977 * stream + 611) % scatter_period);
}

std::vector<Real> digest(const Host& x) {
  std::vector<Real> sums;
  for (const std::size_t stream : {5, 6}) {
    Real real = 0;
    std::uint64_t integer = 0;
    for (std::size_t i = 0; i < x.values.size(); ++i) {
      const int weight = 1 + scattered(i, stream) % 61;
      if (is_floating(x.dtype))
        real += x.values[i] * (weight + 30) / 64;
      else
        integer += bits(x.values[i]) * weight;
    }
    sums.push_back(is_floating(x.dtype) ? real : static_cast<std::int64_t>(integer));
  }
  return sums;
}

Cases jax(const char* expression, const char* calls, const char* dtypes) {
  return [heading = std::string(expression) + " | " + calls + " | " + dtypes] {
    static const std::map<std::string, Words> references = read_references();
    const auto section = references.find(heading);
    if (section == references.end())
      throw std::runtime_error("run tools/make_references.py: nothing is recorded for " + heading);
    std::vector<Case> cases;
    for (const std::string& line : section->second) add_cases(line, cases);
    return cases;
  };
}

}  // namespace cotan::test
