// The scaled Bessel functions. Above 0, both and all their derivatives are sums of the moments
//
//   m(k, x) = the mean over t of (1 - cos t)^k exp(-x (1 - cos t)),
//
// as i0e is m(0), i1e is m(0) - m(1), and the slope of m(k) is -m(k + 1). The usual recurrence
// would cancel both near 0 and far from it.
#include "ops/special/coefficients.hpp"
#include "ops/special/scalar_code.hpp"

#include <cotan/special.hpp>

#include <numbers>

namespace cotan::detail::special {
namespace {

Value near_zero(Value size, const Table& fit) {
  return size * polynomial(multiply_add(size / (size + 8), 2, -0.5), fit);
}
Value tail(Value size, const Table& fit) { return polynomial(8 / size - 0.5, fit) / sqrt(size); }

Value i0e(Value x) {
  const Value size = abs(x);
  return select(size < 8, (1 + near_zero(size, i0e_fit)) / (1 + size), tail(size, i0e_tail_fit));
}

Value i1e(Value x) {
  const Value size = abs(x);
  const Value y = select(size < 8, near_zero(size, i1e_fit) / (1 + size), tail(size, i1e_tail_fit));
  return select(x == 0, x, select(x < 0, -y, y));
}

// Kummer's series, or far from 0 the asymptotic one. Both have only positive terms.
Value moment(std::span<const Value> in, const Ints& params) {
  const auto k = static_cast<double>(params[0]);
  double near_factor = 1, far_factor = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  for (std::int64_t i = 1; i <= params[0]; ++i) {
    near_factor *= 2 - 1 / static_cast<double>(i);
    far_factor *= static_cast<double>(i) - 0.5;
  }
  const Value x = convert(in[0], f64), is_near = x < 24 + 2 * k;
  const Variable term(x.like(1)), total(x.like(1));
  iterate(x, 1000, [&](Value n) {
    const Value next = term.get() * ((n - 0.5) * select(is_near, 2 * x, n + (k - 0.5)) /
                                     (n * select(is_near, n + k, 2 * x)));
    const Value sum = total.get() + next;
    term.set(next);
    total.set(sum);
    stop_unless(next > negligible(in[0].dtype()) * sum);
  });
  const Value factor =
      select(is_near, near_factor * exp(-2 * x), far_factor * pow(x, x.like(-0.5 - k)));
  return convert(factor * total.get(), in[0].dtype());
}

const Primitive moment_p = with_code(elementwise("bessel_moment").jvp([](const Tangents& op) {
  return scale(op.tangents[0], -bind_one(op.primitive, op.operands, {{op.params.ints[0] + 1}}));
}),
                                     300, moment);

Array moment_at(std::int64_t k, In x) { return bind_one(moment_p, {abs(x)}, {{k}}); }

const Primitive i0e_p =
    elementwise("i0e").slope([](In x, In) { return -sign(x) * moment_at(1, x); }).lower(i0e, 80);
const Primitive i1e_p = elementwise("i1e")
                            .slope([](In x, In) { return moment_at(2, x) - moment_at(1, x); })
                            .lower(i1e, 80);

const Savable bessel_primitives{&moment_p, &i0e_p, &i1e_p};

}  // namespace
}  // namespace cotan::detail::special

namespace cotan {

using namespace detail;

Array i0e(Operand x) { return promote_and_bind(special::i0e_p, Domain::floats, x); }
Array i1e(Operand x) { return promote_and_bind(special::i1e_p, Domain::floats, x); }

}  // namespace cotan
