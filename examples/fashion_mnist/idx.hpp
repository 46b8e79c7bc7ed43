// IDX files of unsigned bytes, the format of MNIST and its relatives, plain or gzipped.
#pragma once

#include <cotan/array.hpp>

#include <filesystem>

namespace fashion_mnist {

// Every failure is a cotan::Error that names the file.
class IdxFile {
 public:
  // Checks the whole file in constant memory, so that its shape can be trusted.
  explicit IdxFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const cotan::Shape& shape() const { return shape_; }
  // The contents, as u8.
  cotan::Array read() const;

 private:
  std::filesystem::path path_;
  cotan::Shape shape_;
};

}  // namespace fashion_mnist
