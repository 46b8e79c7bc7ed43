// The effects behind debug::print and debug::check. Each calls the host, and has one unused result.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

extern const Primitive print_p, failed_check_p;

inline bool has_message(const Primitive& primitive) {
  return &primitive == &print_p || &primitive == &failed_check_p;
}

/// The user's text, with a `{}` for each operand, and the params that hold it.
const std::string& message_of(const Params& params);
Params message_params(std::string_view format, std::size_t operand_count);

}  // namespace cotan::detail
