// Files of text, as UTF-8.
#pragma once

#include "libraries/io/file.hpp"
#include "libraries/io/refusal.hpp"

namespace cotan::detail::files {

/// A byte-order mark chooses UTF-8 or UTF-16. Without one, what is not UTF-8 is Windows-1252.
std::string as_utf8(std::string bytes);
/// A whole file, by the same rule.
std::string read_text(const InputFile& file);

}  // namespace cotan::detail::files
