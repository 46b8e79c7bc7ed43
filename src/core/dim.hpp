// The polynomial behind a Dim. Polynomials are interned, so equal ones have equal bits.
#pragma once

#include <cotan/shape.hpp>

namespace cotan::detail {

/// A named size.
enum class Symbol : std::uint32_t {};

struct Monomial {
  std::int64_t coefficient;
  std::vector<Symbol> factors;  // sorted

  friend auto operator<=>(const Monomial&, const Monomial&) = default;
};
/// Sorted by factors, with no zero coefficients.
using Polynomial = std::vector<Monomial>;

struct DimAccess {
  static std::uint64_t bits(Dim size) { return static_cast<std::uint64_t>(size.bits_); }
  static Dim from_bits(std::uint64_t bits) {
    Dim size;
    size.bits_ = static_cast<std::int64_t>(bits);
    return size;
  }
};

inline constexpr std::size_t most_terms = 1024, most_factors = 64;  // of a size, and of a term

Polynomial polynomial_of(Dim size);
/// The terms may be in any order.
Dim dim_of(Polynomial terms);
Dim dim_of(Symbol symbol);

/// `a / b`, where that is exact.
std::optional<Dim> exact_quotient(Dim a, Dim b);

/// A size as a function of a list of symbols, ready to be evaluated without allocating.
class SizeFormula {
 public:
  SizeFormula(Dim size, std::span<const Symbol> symbols);

  /// `values` holds one number for each symbol. Overflow is an error.
  [[nodiscard]] std::int64_t operator()(const std::int64_t* values) const;
  /// Its factors are positions in the list of symbols.
  [[nodiscard]] const Polynomial& terms() const { return terms_; }

 private:
  Polynomial terms_;
};

/// Whether `size` is a number, and no greater than `limit`.
inline bool known_at_most(Dim size, std::int64_t limit) {
  return size.is_constant() && size.value() <= limit;
}

/// The number, or `guess` for a size that is not yet known. For heuristics only.
inline std::int64_t estimate(Dim size, std::int64_t guess = 1024) {
  return size.is_constant() ? size.value() : guess;
}

}  // namespace cotan::detail
