// Arrays as text, laid out by NumPy's rules with its default options.
#include "graph/print.hpp"

#include "core/error.hpp"
#include "core/scalar.hpp"
#include "graph/placement.hpp"
#include "graph/trace.hpp"

#include <cotan/device.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

namespace cotan {
namespace {

using namespace detail;

constexpr std::int64_t most_shown_whole = 1000;
constexpr std::int64_t edge_items = 3;
constexpr int most_decimals = 8;
constexpr std::size_t line_width = 75;

// A float's digits, cut at the point and at the exponent.
struct Digits {
  std::string whole, fraction, exponent;
};

Digits digits_of(Scalar number, std::chars_format format) {
  if (is_half(number.dtype)) number = shortest_decimal(number.real, number.dtype);
  char buffer[400];
  const auto print = [&](auto... precision) {
    char* end =
        number.dtype == f32
            ? std::to_chars(buffer, std::end(buffer), as<float>(number), format, precision...).ptr
            : std::to_chars(buffer, std::end(buffer), number.real, format, precision...).ptr;
    const std::string text(buffer, end);
    const std::size_t exponent = std::min(text.find('e'), text.size()),
                      point = std::min(text.find('.'), exponent);
    return Digits{text.substr(0, point),
                  point < exponent ? text.substr(point + 1, exponent - point - 1) : "",
                  text.substr(exponent)};
  };
  Digits digits = print();
  if (digits.fraction.size() > most_decimals) digits = print(most_decimals);
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

// One notation for all, with the points lined up.
std::vector<std::string> format_floats(const std::vector<Scalar>& numbers) {
  double largest = 0, smallest = INFINITY;
  for (const Scalar number : numbers)
    if (std::isfinite(number.real) && number.real != 0) {
      largest = std::max(largest, std::abs(number.real));
      smallest = std::min(smallest, std::abs(number.real));
    }
  const bool scientific =
      largest >= 1e8 || smallest < 1e-4 * (1 - 1e-7) || largest / smallest > 1e3;

  std::vector<Digits> parts;
  std::size_t decimals = 0, exponent_width = 0;
  for (const Scalar number : numbers) {
    parts.push_back(
        digits_of(number, scientific ? std::chars_format::scientific : std::chars_format::fixed));
    decimals = std::max(decimals, parts.back().fraction.size());
    exponent_width = std::max(exponent_width, parts.back().exponent.size());
  }
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Digits& part = parts[i];
    part.fraction.resize(decimals, scientific ? '0' : ' ');
    if (!part.exponent.empty()) part.exponent.insert(2, exponent_width - part.exponent.size(), '0');
    const double value = numbers[i].real;
    texts.push_back(std::isnan(value)   ? "nan"
                    : std::isinf(value) ? part.whole
                                        : part.whole + "." + part.fraction + part.exponent);
  }
  return texts;
}

std::string format_alone(Scalar number) {
  if (number.dtype == bool_) return number.integer != 0 ? "True" : "False";
  return is_floating(number.dtype) && std::isnan(number.real) ? "nan" : detail::to_string(number);
}

class Printer {
 public:
  explicit Printer(const ArrayNode& array)
      : array_(array), shape_(array.spec.shape), elides_(shape_.count() > most_shown_whole) {}

  std::string print() {
    std::vector<Scalar> numbers;
    collect(0, 0, numbers);
    if (is_floating(array_.spec.dtype))
      cells_ = format_floats(numbers);
    else
      std::ranges::transform(numbers, std::back_inserter(cells_), format_alone);
    cell_width_ = array_.spec.dtype == bool_ ? std::size("False") - 1 : 0;
    for (const std::string& cell : cells_) cell_width_ = std::max(cell_width_, cell.size());
    lay_out(0);
    return text_;
  }

 private:
  // The positions shown along an axis, with -1 for those left out.
  [[nodiscard]] std::vector<std::int64_t> shown(std::size_t axis) const {
    const std::int64_t size = shape_[axis];
    std::vector<std::int64_t> positions;
    for (std::int64_t i = 0; i < size; ++i) {
      const bool starts_gap = elides_ && size > 2 * edge_items && i == edge_items;
      positions.push_back(starts_gap ? -1 : i);
      if (starts_gap) i = size - edge_items - 1;
    }
    return positions;
  }

  void collect(std::size_t axis, std::int64_t index, std::vector<Scalar>& numbers) const {
    if (axis == shape_.size())
      return numbers.push_back(load_scalar(array_.data, array_.spec.dtype, index));
    for (const std::int64_t position : shown(axis))
      if (position >= 0) collect(axis + 1, index * shape_[axis].value() + position, numbers);
  }

  void lay_out(std::size_t axis) {
    const std::size_t inner_axes = shape_.size() - axis - 1;
    const auto break_line = [&](std::size_t count) {
      text_.erase(text_.find_last_not_of(' ') + 1);
      text_ += std::string(count, '\n') + std::string(axis + 1, ' ');
    };
    text_ += '[';
    for (const std::int64_t position : shown(axis)) {
      if (inner_axes > 0) {
        if (position != 0) break_line(inner_axes);
        if (position < 0)
          text_ += "...";
        else
          lay_out(axis + 1);
        continue;
      }
      const std::string word =
          position < 0 ? "..." : fmt::format("{:>{}}", cells_[next_cell_++], cell_width_);
      const std::size_t column = text_.size() - (text_.find_last_of('\n') + 1);
      if (position != 0 && column + 1 + word.size() > line_width - shape_.size())
        break_line(1);
      else if (position != 0)
        text_ += ' ';
      text_ += word;
    }
    text_ += ']';
  }

  const ArrayNode& array_;
  const Shape& shape_;
  bool elides_;
  std::vector<std::string> cells_;
  std::size_t cell_width_ = 0, next_cell_ = 0;
  std::string text_;
};

}  // namespace

std::string detail::elements_to_string(const Array& array) {
  const Array values = on_host(array);
  if (const std::optional<Scalar> scalar = scalar_value(values)) return format_alone(*scalar);
  return shape_of(values).count() == 0 ? "[]" : Printer(node_of(values)).print();
}

std::string to_string(const Array& array) {
  const Spec type{array.dtype(Location()), shape_of(array)};
  const Array values = try_stored(array);
  if (!values.has_value()) return fmt::format("[recorded {}]", type);
  return fmt::format("{} [{} {}]", elements_to_string(values), to_string(values.device()), type);
}

std::ostream& operator<<(std::ostream& out, const Array& array) { return out << to_string(array); }

}  // namespace cotan
