// What every part of this library uses.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/distributed/communicator.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace cotan::distributed::impl {

using detail::CallSite;
using detail::FunctionRef;
using List = std::vector<Array>;

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

inline Spec spec_of(const Array& x) { return {x.dtype(), x.shape()}; }
inline std::size_t bytes_in(const Spec& spec) {
  return static_cast<std::size_t>(spec.shape.count().value()) * itemsize(spec.dtype);
}

/// FNV-1a, a word at a time, with the high bits folded down so that no flips cancel.
inline std::uint64_t digest_of(std::string_view bytes) {
  std::uint64_t digest = 0xcbf29ce484222325U;
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), 8, at);
    digest = (digest ^ word) * 0x100000001b3U;
    digest ^= digest >> 29U;
  }
  return digest;
}

inline Share share_of(std::int64_t count, std::int64_t rank, std::int64_t ranks) {
  const auto start = [&](std::int64_t of) {
    return of * (count / ranks) + std::min(of, count % ranks);
  };
  return {start(rank), start(rank + 1)};
}

inline Array part_along(const Array& x, std::int64_t axis, Share part) {
  return moveaxis(moveaxis(x, axis, 0)(slice(part.begin, part.end)), 0, axis);
}

/// An Error unless `x.local` is this rank's share.
void require_own_share(const Communicator& ranks, const Sharded& x);

}  // namespace cotan::distributed::impl
