#include "export/fields.hpp"

#include "core/error.hpp"
#include "core/scalar.hpp"

#include <zlib.h>

#include <algorithm>
#include <bit>

namespace cotan::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

// The first byte and the line end show a transfer that took the file for text.
constexpr std::string_view signature = "\211cotan\r\n";
constexpr std::uint32_t format_version = 1;
constexpr std::size_t version_at = 8, length_at = 12, fields_at = 20, checksum_bytes = 4;

template <class T>
T word_at(std::string_view bytes, std::size_t at) {
  T word = 0;
  std::memcpy(&word, bytes.data() + at, sizeof word);
  return word;
}

template <class T>
std::string_view bytes_of_word(const T& word) {
  return {reinterpret_cast<const char*>(&word), sizeof word};
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string_view saved_name(DType dtype) {
  return dtype == tape_dtype ? "tape" : cotan::to_string(dtype);
}

}  // namespace

FieldWriter::FieldWriter() : bytes_(signature) {
  bytes_ += bytes_of_word(format_version);
  bytes_.resize(fields_at);
}

void FieldWriter::count(std::uint64_t number) {
  for (; number >= 128; number /= 128) bytes_ += static_cast<char>(128 + number % 128);
  bytes_ += static_cast<char>(number);
}

void FieldWriter::integer(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  count(number < 0 ? 2 * ~bits + 1 : 2 * bits);
}

void FieldWriter::text(std::string_view bytes) {
  count(bytes.size());
  bytes_ += bytes;
}

void FieldWriter::name(std::string_view name) {
  if (const auto known = names_.find(name); known != names_.end()) return count(known->second + 1);
  names_.emplace(name, names_.size());
  count(0);
  text(name);
}

void FieldWriter::size(Dim size) {
  const Polynomial terms = polynomial_of(size);
  count(terms.size());
  for (const Monomial& term : terms) {
    integer(term.coefficient);
    count(term.factors.size());
    for (const Symbol factor : term.factors) name(cotan::to_string(dim_of(factor)));
  }
}

void FieldWriter::shape(const Shape& sizes) {
  count(sizes.size());
  for (const Dim each : sizes) size(each);
}

void FieldWriter::spec(const Spec& type) {
  name(saved_name(type.dtype));
  count(type.weak ? 1 : 0);
  shape(type.shape);
}

std::string FieldWriter::sealed() && {
  const std::uint64_t total = bytes_.size() + checksum_bytes;
  bytes_.replace(length_at, sizeof total, bytes_of_word(total));
  const std::uint32_t checksum = checksum_of(bytes_);
  return std::move(bytes_ += bytes_of_word(checksum));
}

void FieldReader::refuse(std::string_view reason) const {
  fail("cannot load {}: {}", source_, reason);
}

FieldReader::FieldReader(std::string_view bytes, std::string_view source) : source_(source) {
  if (!signature.starts_with(bytes.substr(0, signature.size())))
    refuse(fmt::format("it is not a saved program: it starts with {:?}", bytes.substr(0, 16)));
  if (bytes.size() < fields_at + checksum_bytes)
    refuse(fmt::format("it is truncated: it has only {} bytes", bytes.size()));
  if (const auto version = word_at<std::uint32_t>(bytes, version_at); version != format_version)
    refuse(fmt::format("its format has version {}, and this release reads only {}", version,
                       format_version));
  if (const auto total = word_at<std::uint64_t>(bytes, length_at); total != bytes.size())
    refuse(fmt::format("it is {}: it has {} bytes, and should have {}",
                       total > bytes.size() ? "truncated" : "altered", bytes.size(), total));
  const std::size_t end = bytes.size() - checksum_bytes;
  if (checksum_of(bytes.substr(0, end)) != word_at<std::uint32_t>(bytes, end))
    refuse("it is altered: its checksum is wrong");
  rest_ = bytes.substr(fields_at, end - fields_at);
}

std::string_view FieldReader::take(std::size_t bytes) {
  if (bytes > rest_.size()) refuse("it ends inside a field");
  return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
}

std::uint64_t FieldReader::count() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(take(1)[0]);
    number |= (byte % 128) << shift;
    if (byte < 128) return number;
  }
  refuse("a number has more than 64 bits");
}

std::uint64_t FieldReader::below(std::uint64_t limit) {
  const std::uint64_t number = count();
  if (number >= limit) refuse(fmt::format("it has {} where less than {} fits", number, limit));
  return number;
}

std::int64_t FieldReader::integer() {
  const std::uint64_t folded = count();
  return static_cast<std::int64_t>(folded % 2 == 1 ? ~(folded / 2) : folded / 2);
}

std::string_view FieldReader::text() { return take(count()); }

std::string_view FieldReader::name() {
  const std::size_t number = below(names_.size() + 1);
  return number == 0 ? names_.emplace_back(text()) : names_[number - 1];
}

Dim FieldReader::size() {
  Polynomial terms(below(most_terms + 1));
  for (Monomial& term : terms) {
    term.coefficient = integer();
    term.factors.resize(below(most_factors + 1));
    for (Symbol& factor : term.factors) factor = polynomial_of(Dim::named(name()))[0].factors[0];
    std::ranges::sort(term.factors);
  }
  return dim_of(std::move(terms));
}

Shape FieldReader::shape() {
  Shape sizes;
  for (std::size_t left = below(4 * max_rank); left > 0; --left) sizes.push_back(size());
  return sizes;
}

Spec FieldReader::spec() {
  const std::string_view wanted = name();
  for (int number = 0; number <= static_cast<int>(tape_dtype); ++number) {
    if (saved_name(static_cast<DType>(number)) != wanted) continue;
    const bool is_weak = below(2) == 1;
    Spec type{static_cast<DType>(number), shape(), is_weak};
    check_size(type);
    return type;
  }
  refuse(fmt::format("it has the dtype {:?}, which needs a later release", wanted.substr(0, 80)));
}

void FieldReader::require_end() const {
  if (!rest_.empty()) refuse("it goes on after its last field");
}

}  // namespace cotan::detail
