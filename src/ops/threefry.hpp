// The hash behind every random number. Each u64 holds two words, with the first in its high half.
#pragma once

#include "loops/builder.hpp"

namespace cotan::detail {

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
inline loops::Value threefry(loops::Value key, loops::Value counter) {
  using loops::Value;
  const auto high = [](Value pair) { return convert(pair >> 32, u32); };
  const auto low = [](Value pair) { return convert(pair, u32); };
  constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const Value keys[] = {high(key), low(key), high(key) ^ low(key) ^ 0x1BD11BDA};

  Value x = high(counter) + keys[0], y = low(counter) + keys[1];
  for (int group = 1; group <= 5; ++group) {
    for (const int rotation : rotations[(group - 1) % 2]) {
      x = x + y;
      y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
    }
    x = x + keys[group % 3];
    y = y + (keys[(group + 1) % 3] + group);
  }
  return (convert(x, u64) << 32) | convert(y, u64);
}

}  // namespace cotan::detail
