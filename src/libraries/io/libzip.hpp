// libzip, loaded at its first use. It brings a library of cryptography, and linking the two would
// add a tenth to the start of every program.
#pragma once

#include <zip.h>

#include <exception>
#include <functional>
#include <memory>

namespace cotan::detail::files {

// clang-format off
#define COTAN_LIBZIP_FUNCTIONS(X)                                                                \
  X(close) X(discard) X(error_fini) X(error_init) X(error_strerror) X(fclose) X(file_add)        \
  X(file_get_error) X(file_set_dostime) X(fopen_index) X(fread) X(get_error) X(get_num_entries)  \
  X(open_from_source) X(set_file_compression) X(source_free) X(source_function_create)           \
  X(source_seek_compute_offset) X(stat_index)
// clang-format on

struct Libzip {
#define COTAN_DECLARE(name) decltype(&zip_##name) name;
  COTAN_LIBZIP_FUNCTIONS(COTAN_DECLARE)
#undef COTAN_DECLARE
};

const Libzip& libzip();

/// An archive whose bytes, and those of its new members, come and go through C++ functions.
class Zip {
 public:
  /// Answers the commands of zip_source_function(3), except those for errors and for freeing. It
  /// may throw.
  using Source = std::function<zip_int64_t(zip_source_cmd_t, void* data, zip_uint64_t length)>;

  Zip(Source source, int flags);
  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;
  ~Zip();

  [[nodiscard]] zip_t* get() const { return archive_; }
  /// Gives the member's index. Its source is not read until `write`.
  zip_uint64_t add(const std::string& name, Source source);
  void write();

  /// Throws what a source threw, or else libzip's reason: by default, the archive's last.
  [[noreturn]] void fail(zip_error_t* error = nullptr) const;

 private:
  zip_source_t* wrap(Source source);

  zip_t* archive_ = nullptr;
  mutable std::exception_ptr thrown_;
};

}  // namespace cotan::detail::files
