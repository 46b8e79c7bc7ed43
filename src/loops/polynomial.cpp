#include "loops/polynomial.hpp"

namespace cotan::detail::loops {
namespace {

Value horner(Value x, std::span<const double> coefficients, std::size_t stride) {
  std::size_t i = (coefficients.size() - 1) / stride * stride;
  Value sum = x.like(coefficients[i]);
  while (i > 0) sum = multiply_add(sum, x, coefficients[i -= stride]);
  return sum;
}

}  // namespace

// A long polynomial runs as two chains, to halve its latency. Its first terms decide the rounding
// error, so they stay in Horner's order.
Value polynomial(Value x, const Table& coefficients) {
  constexpr std::size_t longest_chain = 9, first_terms = 3;
  const std::span<const double> terms = coefficients.like(x);
  if (terms.size() <= longest_chain) return horner(x, terms, 1);
  const Value square = x * x;
  const Value even = horner(square, terms.subspan(first_terms), 2);
  const Value odd = horner(square, terms.subspan(first_terms + 1), 2);
  Value sum = multiply_add(odd, x, even);
  for (std::size_t i = first_terms; i-- > 0;) sum = multiply_add(sum, x, terms[i]);
  return sum;
}

}  // namespace cotan::detail::loops
