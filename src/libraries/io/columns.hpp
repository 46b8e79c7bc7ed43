// The arrays of a file of text, which are all parsed when it is opened.
#pragma once

#include "libraries/io/formats.hpp"

#include <cotan/io.hpp>

namespace cotan::detail::files {

/// The narrowest of bools, i64 and f64 that holds all that is added.
class ParsedNumbers {
 public:
  void add_bool(bool value) { add(value ? 1 : 0, bool_); }
  void add_integer(std::int64_t value) { add(value, i64); }
  void add_real(double value);

  [[nodiscard]] DType dtype() const { return size() == 0 ? f64 : dtype_; }
  [[nodiscard]] std::size_t size() const { return integers_.size() + reals_.size(); }
  Array to_array(const Shape& shape) const;

 private:
  void add(std::int64_t value, DType dtype);

  DType dtype_ = bool_;
  std::vector<std::int64_t> integers_;
  std::vector<double> reals_;  // in their place, from the first on
};

struct ParsedArray {
  Shape shape = {};
  ParsedNumbers numbers = {};
  std::vector<std::string> levels = {};
  std::string fault = {};  // if it cannot be an Array
};

class ParsedArchive final : public Archive {
 public:
  void add(std::string_view name, ParsedArray array);

  [[nodiscard]] Spec spec(std::size_t number) const override;
  [[nodiscard]] Array load(std::size_t number) const override;
  [[nodiscard]] std::vector<std::string> levels(std::size_t number) const override;

 private:
  [[nodiscard]] const ParsedArray& checked(std::size_t number) const;

  std::vector<ParsedArray> arrays_;
};

std::unique_ptr<Archive> open_csv(const InputFile& file, const io::CsvOptions& options);
std::unique_ptr<Archive> open_json(const InputFile& file);

}  // namespace cotan::detail::files
