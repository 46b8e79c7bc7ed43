// An unrolled, irregular scalar expression of 16 inputs. peers/workloads.py defines it.
#pragma once

#include <cotan/cotan.hpp>

inline cotan::Array scalar_expression(const cotan::Array& x, std::int64_t operations) {
  std::vector<cotan::Array> v;
  for (int i = 0; i < 16; ++i) v.push_back(x(i));
  for (std::int64_t i = 16; i < 16 + operations / 4; ++i) {
    const std::int64_t h = (31 * i * i + 7 * i) % 10007;
    const cotan::Array a = v[i - 1], b = v[h % i], c = v[h / 3 % 16];
    v.push_back(h % 3 != 0 ? sin(a * b + c) : tanh(a + b) * c);
  }
  cotan::Array total = v[16];
  for (std::size_t i = 17; i < v.size(); ++i) total += v[i];
  return total;
}
