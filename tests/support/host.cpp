#include "support/host.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace cotan::test {
namespace {

std::uint64_t representation(Real value, DType dtype) {
  if (dtype == f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (dtype == f64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  return bits(value);
}

template <class T>
std::vector<Real> read_as(const Array& x) {
  const std::vector<T> values = x.to_vector<T>();
  return {values.begin(), values.end()};
}

bool is_close(Real actual, Real expected, DType dtype, const Margin& margin) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (!is_floating(dtype) || std::isinf(expected)) return actual == expected;
  if (margin.signed_zeros && actual == 0 && expected == 0)
    return std::signbit(actual) == std::signbit(expected);
  const Real relative = dtype == f32 ? margin.narrow : margin.wide;
  return std::abs(actual - expected) <= relative * (std::abs(expected) + margin.floor);
}

}  // namespace

Host number(Real value, DType dtype) { return filled({}, value, dtype); }

Host list(std::vector<Real> values, DType dtype) {
  for (Real& value : values) value = stored(value, dtype);
  return {dtype, Shape(values.size()), std::move(values)};
}

Host filled(const Shape& shape, Real value, DType dtype) {
  return {dtype, shape, std::vector<Real>(shape.count().value(), stored(value, dtype))};
}

Host tiled(const Host& x, std::size_t length) {
  Host result = filled(length, 0, x.dtype);
  for (std::size_t i = 0; i < length; ++i) result.values[i] = x.values[i % x.values.size()];
  return result;
}

Host to_host(const Array& x) {
  if (is_floating(x.dtype())) return {x.dtype(), x.shape(), read_as<double>(x)};
  if (x.dtype() == u64) return {u64, x.shape(), read_as<std::uint64_t>(x)};
  return {x.dtype(), x.shape(), read_as<std::int64_t>(x)};
}

Array to_array(const Host& x) {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t size = itemsize(x.dtype);
  std::string bytes(x.values.size() * size, '\0');
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    const std::uint64_t word = representation(x.values[i], x.dtype);
    std::memcpy(&bytes[i * size], &word, size);
  }
  return detail::copy_of(bytes.data(), x.dtype, x.values.size(), x.shape, Location::current());
}

int bit_width(DType dtype) { return 8 * static_cast<int>(itemsize(dtype)); }

Real lowest(DType integer) {
  return is_signed_integer(integer) ? -std::ldexp(1.0L, bit_width(integer) - 1) : 0;
}

Real highest(DType integer) { return std::ldexp(1.0L, bit_width(integer)) - 1 + lowest(integer); }

std::uint64_t bits(Real integer) {
  return integer < 0 ? 0 - static_cast<std::uint64_t>(-integer)
                     : static_cast<std::uint64_t>(integer);
}

Real stored(Real value, DType dtype) {
  if (dtype == bool_) return value != 0;
  if (dtype == f32) return static_cast<float>(value);
  if (dtype == f64) return static_cast<double>(value);
  const int spare = 64 - bit_width(dtype);
  const std::uint64_t high = bits(value) << spare;
  if (is_signed_integer(dtype)) return static_cast<std::int64_t>(high) >> spare;
  return high >> spare;
}

testing::AssertionResult matches(const Host& actual, const Host& expected, const Margin& margin) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape)
    return testing::AssertionFailure()
           << "the result is " << describe(actual) << ", not " << describe(expected);
  for (std::size_t i = 0; i < expected.values.size(); ++i)
    if (!is_close(actual.values[i], expected.values[i], expected.dtype, margin))
      return testing::AssertionFailure()
             << fmt::format("element {} of {} is {:.20g}, not {:.20g}", i, describe(actual),
                            actual.values[i], expected.values[i]);
  return testing::AssertionSuccess();
}

std::string describe(const Host& x) { return to_string(Spec{x.dtype, x.shape}); }

}  // namespace cotan::test
