// Modes that run a function outside cotan, or after a trip through bytes.
#pragma once

#include "support/modes.hpp"

#include <cotan/export.hpp>

namespace cotan::test {

extern const Mode saved_and_loaded;

struct CCompiler {
  const char* command;
  const char* emulator;  // empty if its programs run here
  Mode mode;

  [[nodiscard]] bool is_installed() const;
  /// What a program prints that is made of `files`, as "exported.h" and "exported.c", and `main`.
  /// A warning or a crash is an exception.
  [[nodiscard]] std::string output_of(const CFiles& files, const std::string& main) const;
};
/// gcc, clang, and gcc for AArch64. In their modes, a failed check is an Error.
extern const CCompiler c_compilers[3];

/// Whether COTAN_TEST_PYTHON names a Python that has JAX.
bool has_xla();
extern const Mode on_xla;

}  // namespace cotan::test
