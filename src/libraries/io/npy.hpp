// The header of a .npy file, which each member of a .npz file has too.
#pragma once

#include "libraries/io/elements.hpp"
#include "libraries/io/formats.hpp"

namespace cotan::detail::files {

/// Reads up to the first element, and checks that the elements fill the rest of `size` bytes.
Layout read_npy_header(Read read, std::uint64_t size);
std::string npy_header(const Member& member);

}  // namespace cotan::detail::files
