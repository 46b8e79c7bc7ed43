// The bytes of a saved program: numbers, names, sizes and types, inside a checked envelope.
#pragma once

#include "core/shape.hpp"

#include <map>

namespace cotan::detail {

class FieldWriter {
 public:
  FieldWriter();

  void count(std::uint64_t number);
  void integer(std::int64_t number);
  void text(std::string_view bytes);
  /// Text that is spelled out only the first time.
  void name(std::string_view name);
  void size(Dim size);
  void shape(const Shape& sizes);
  void spec(const Spec& type);

  /// With its length and its checksum.
  [[nodiscard]] std::string sealed() &&;

 private:
  std::string bytes_;
  std::map<std::string, std::size_t, std::less<>> names_;
};

/// It checks the whole envelope before it reads a field. What it gives points into `bytes`.
class FieldReader {
 public:
  /// `source` is what errors call them.
  FieldReader(std::string_view bytes, std::string_view source);

  [[noreturn]] void refuse(std::string_view reason) const;

  /// A count, which must be less than `limit`.
  std::uint64_t below(std::uint64_t limit);
  /// The count of a list that follows.
  std::size_t length() { return below(rest_.size()); }
  std::int64_t integer();
  std::string_view text();
  std::string_view name();
  Dim size();
  Shape shape();
  Spec spec();
  void require_end() const;

 private:
  std::uint64_t count();
  std::string_view take(std::size_t bytes);

  std::string_view source_, rest_;
  std::vector<std::string_view> names_;
};

}  // namespace cotan::detail
