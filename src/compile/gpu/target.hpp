// What the GPU schedule needs to know about the device, and about sizes that are not yet known.
#pragma once

#include "core/dim.hpp"

namespace cotan::detail {

/// The widest load or store, and the alignment that it needs.
inline constexpr int pack_bytes = 16;

struct GpuTarget {
  bool is_cuda = false;               // it has warp shuffles, cuBLAS and cuSOLVER
  int most_threads = 256;             // in a block; at least 256
  std::size_t most_parameters = 128;  // of a kernel; a table in memory holds any more

  /// Likely values of named sizes. They choose a schedule, which is right for any value.
  std::vector<std::pair<Symbol, std::int64_t>> typical_sizes = {};

  /// A likely value of `size`.
  [[nodiscard]] double typical(Dim size) const {
    if (size.is_constant()) return static_cast<double>(size.value());
    double total = 0;
    for (const Monomial& term : polynomial_of(size)) {
      auto product = static_cast<double>(term.coefficient);
      for (const Symbol factor : term.factors) product *= static_cast<double>(value_of(factor));
      total += product;
    }
    return total;
  }

 private:
  [[nodiscard]] std::int64_t value_of(Symbol wanted) const {
    for (const auto& [symbol, value] : typical_sizes)
      if (symbol == wanted) return value;
    return estimate(dim_of(wanted));
  }
};

}  // namespace cotan::detail
