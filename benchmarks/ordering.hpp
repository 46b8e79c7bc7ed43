// A sort, a running sum and a scatter, each of a million elements. peers/workloads.py defines them.
#pragma once

#include "inputs.hpp"
#include "measure.hpp"

inline Measurement measure_sort() {
  return measure(cotan::jit([](cotan::Array x) { return sort(x); }), Inputs().next({1'000'000}));
}

inline Measurement measure_cumsum() {
  return measure(cotan::jit([](cotan::Array x) { return cumsum(x); }),
                 abs(Inputs().next({1'000'000})));
}

inline Measurement measure_embedding_grad() {
  using cotan::Array;
  constexpr int rows = 15'625;
  const auto pull_back = [](Array table, Array ids, Array cotangent) {
    return cotan::grad([&](Array t) { return sum(t(ids) * cotangent); })(table);
  };
  Inputs inputs;
  const Array table = inputs.next({rows, 64}), cotangent = inputs.next({rows, 64});
  return measure(cotan::jit(pull_back), table, square(cotan::arange(rows)) % (rows - 6), cotangent);
}
