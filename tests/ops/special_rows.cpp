// The special functions and the samplers. tests/special has their accuracy and their fit.
#include "ops/table.hpp"

#include <cotan/samplers.hpp>
#include <cotan/special.hpp>

namespace cotan::test {
namespace {

Array identity_like(const Array& x) {
  const DefaultDevice device(x);
  return eye(x.shape(-1), x.dtype());
}

// These are Loops code of the usual instructions, so one vector width is enough for them.
std::vector<Row> special_rows() {
  using namespace random;
  return {
      {"lgamma", OP(lgamma(a + 2.5)), jax("jsp.special.gammaln(a + 2.5)", "16", "floats")},
      {"tgamma", OP(tgamma(a + 2.5)), jax("jsp.special.gamma(a + 2.5)", "16", "f32")},
      {"betaln", OP(betaln(9 + 4 * a, 3 + b)),
       jax("jsp.special.betaln(9 + 4 * a, 3 + b)", "16 ()", "f32")},
      {"gammainc", OP(gammainc(2.25 + a, 2.25 + b)),
       jax("jsp.special.gammainc(2.25 + a, 2.25 + b)", "16 16", "f32")},
      {"betainc", OP(betainc(2.25 + a, 1.5, 0.5 + b / 5)),
       jax("jsp.special.betainc(2.25 + a, 1.5, 0.5 + b / 5)", "16 16", "f32")},
      {"log_ndtr", OP(log_ndtr(3 * a) + ndtr(a)),
       jax("jsp.special.log_ndtr(3 * a) + jsp.special.ndtr(a)", "16", "floats")},
      {"ndtri", OP(ndtri(0.5 + a / 5) + logit(0.5 + a / 5)),
       jax("jsp.special.ndtri(0.5 + a / 5) + jsp.special.logit(0.5 + a / 5)", "16", "f32")},
      {"xlogy", OP(xlogy(a, 3 + b) + xlog1py(b, 2 + a)),
       jax("jsp.special.xlogy(a, 3 + b) + jsp.special.xlog1py(b, 2 + a)", "16 16", "f32")},
      {"i0e_i1e", OP(i0e(9 * a) + i1e(9 * a)),
       jax("jsp.special.i0e(9 * a) + jsp.special.i1e(9 * a)", "16", "f32")},

      // JAX's draws, from an integer seed or from parameters.
      {"uniform_f16", OP(bitcast_convert_type(uniform(key(a), {19}, f16), u16)),
       jax("random.uniform(key(a), (19,), 'f2').view('u2')", "()<99", "f32")},
      {"uniform_bf16", OP(bitcast_convert_type(uniform(key(a), {19}, bf16), u16)),
       jax("random.uniform(key(a), (19,), jnp.bfloat16).view('u2')", "()<99", "f32")},
      {"exponential_gumbel", OP(exponential(key(a), {16}) * gumbel(key(a), {16})),
       jax("random.exponential(key(a), (16,)) * random.gumbel(key(a), (16,))", "()<99", "f64")},
      {"laplace_cauchy", OP(laplace(key(a), {16}) * cauchy(key(a), {16})),
       jax("random.laplace(key(a), (16,)) * random.cauchy(key(a), (16,))", "()<99", "f64")},
      {"truncated_normal", OP(truncated_normal(key(7), a, a + 1.5)),
       jax("random.truncated_normal(key(7), a, a + 1.5)", "16", "f64")},
      {"bernoulli", OP(bernoulli(key(7), 0.5 + a / 4)),
       jax("random.bernoulli(key(7), 0.5 + a / 4)", "67", "f64")},
      {"randint", OP(randint(key(7), {16}, a, 100'000)),
       jax("random.randint(key(7), (16,), a, 100000)", "16<2000", "floats")},
      {"randint_i8", OP(randint(key(a), {16}, -100, 200, i8)),
       jax("random.randint(key(a), (16,), -100, 200, 'i1')", "()<99", "f32")},
      {"categorical", OP(categorical(key(7), a, {.axis = 0, .shape = {4, 5}})),
       jax("random.categorical(key(7), a, 0, (4, 5))", "7x5", "f64")},
      {"choice", OP(choice(key(7), a, {2, 4}, {.axis = 1})),
       jax("random.choice(key(7), a, (2, 4), axis=1)", "2x7", "f64")},
      {"choice_distinct", OP(choice(key(a), 19, {5}, {.replace = false})),
       jax("random.choice(key(a), 19, (5,), False)", "()<99", "f32")},
      {"choice_weighted", OP(choice(key(7), a, {16}, {.p = abs(a)})),
       jax("random.choice(key(7), a, (16,), p=abs(a))", "19", "f64")},
      {"choice_weighted_distinct", OP(choice(key(7), 19, {5}, {.replace = false, .p = abs(a)})),
       jax("random.choice(key(7), 19, (5,), False, abs(a))", "19", "f64")},

      // These draws are not JAX's, but their means round to the same.
      {"gamma_mean", OP(rint(mean(gamma(key(a), 3, {256})))),
       jax("random.gamma(key(a), 3, (256,)).mean().round()", "()<99", "f32")},
      {"count_means",
       OP(rint(mean(poisson(key(a), 12, {256}) + binomial(key(a + 1), 40, 0.2, {256})) / 4)),
       jax("((random.poisson(key(a), 12, (256,)) + random.binomial(key(a + 1), 40, 0.2, (256,)))"
           ".mean() / 4).round()",
           "()<99", "f32")},
      {"multivariate_normal", OP(multivariate_normal(key(7), a, b / 8 + identity_like(b), {4})),
       jax("random.multivariate_normal(key(7), a, b / 8 + jnp.eye(2), (4,))", "2 2x2; 4x2 4x2x2",
           "f64")},
  };
}

// Its lanes leave a loop at different times, which each vector width does in its own way.
std::vector<Row> rows_with_loops() {
  return {{"polygamma", OP(polygamma(1, a)),
           jax("jnp.where(a > 0, jsp.special.polygamma(1, a), "
               "(np.pi / jnp.sin(np.pi * a)) ** 2 - jsp.special.polygamma(1, 1 - a))",
               "19", "floats")}};
}

const Rows special_added(Made::by_composition, special_rows);
const Rows added_with_loops(Made::with_primitives, rows_with_loops);

}  // namespace
}  // namespace cotan::test
