// Integers that choose one of so many things. Unlike an index, a negative one does not wrap.
#pragma once

#include <cotan/index.hpp>

namespace cotan::detail {

enum class Choice : std::uint8_t { segment = 1, label, token };

/// As i64. One that is out of range is an error, the nearest in range, or -1, by the mode.
Array checked_choice(const Array& ids, Dim count, Choice kind, OutOfRange mode);

}  // namespace cotan::detail
