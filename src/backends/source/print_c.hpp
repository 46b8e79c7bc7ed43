// A whole CPU program as static C99 functions.
#pragma once

#include "loops/loops.hpp"

namespace cotan::detail {

/// `program` is planned, but not scheduled, and has no print or foreign call. The text needs
/// the status codes of an exported header. It defines `int host(context*, buffers...)`, where a
/// `context` is `{heap, capacity, {sizes...}}`, and a heap starts with `tape_heap_header` zeros.
std::string print_c(const loops::Program& program);

}  // namespace cotan::detail
