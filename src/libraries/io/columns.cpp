#include "libraries/io/columns.hpp"

#include "libraries/io/refusal.hpp"

#include <cotan/create.hpp>

namespace cotan::detail::files {

void ParsedNumbers::add(std::int64_t value, DType dtype) {
  if (dtype_ == f64) return reals_.push_back(static_cast<double>(value));
  dtype_ = std::max(dtype_, dtype);
  integers_.push_back(value);
}

void ParsedNumbers::add_real(double value) {
  if (std::exchange(dtype_, f64) != f64)
    for (const std::int64_t integer : std::exchange(integers_, {}))
      reals_.push_back(static_cast<double>(integer));
  reals_.push_back(value);
}

Array ParsedNumbers::to_array(const Shape& shape) const {
  if (dtype() == f64) return array(reals_, shape);
  return dtype() == i64 ? array(integers_, shape)
                        : array(std::vector<bool>(integers_.begin(), integers_.end()), shape);
}

void ParsedArchive::add(std::string_view name, ParsedArray array) {
  add_name(name);
  arrays_.push_back(std::move(array));
}

const ParsedArray& ParsedArchive::checked(std::size_t number) const {
  if (!arrays_[number].fault.empty()) refuse("{}", arrays_[number].fault);
  return arrays_[number];
}

Spec ParsedArchive::spec(std::size_t number) const {
  return {checked(number).numbers.dtype(), arrays_[number].shape};
}
Array ParsedArchive::load(std::size_t number) const {
  return checked(number).numbers.to_array(arrays_[number].shape);
}
std::vector<std::string> ParsedArchive::levels(std::size_t number) const {
  return checked(number).levels;
}

}  // namespace cotan::detail::files
