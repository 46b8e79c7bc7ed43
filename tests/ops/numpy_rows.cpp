// Rows for the compositions in src/ops/composed. Related functions share a row, as each row costs
// several compiles. tests/numpy has their edge cases and errors.
#include "ops/table.hpp"

#include <cotan/assemble.hpp>
#include <cotan/einsum.hpp>
#include <cotan/matrices.hpp>
#include <cotan/numeric.hpp>
#include <cotan/sampled.hpp>
#include <cotan/search.hpp>
#include <cotan/statistics.hpp>

namespace cotan::test {
namespace {

/// The elements of each result and then its sizes.
Array joined(const Arrays& results) {
  Arrays parts;
  for (const Array& x : results) {
    parts.push_back(ravel(x));
    for (const Dim size : x.shape()) parts.push_back(astype(size, x.dtype()));
  }
  return hstack(parts);
}
Array joined_pair(const std::pair<Array, Array>& pair) { return joined({pair.first, pair.second}); }

Array with_nans(const Array& x) { return where(x > 1, nan, x); }

Array padded(const Array& x, PadMode mode) { return pad(x, {{1, 0}, {7, 2}}, {.mode = mode}); }

Array quartiles(const Array& x, QuantileMethod method) {
  return quantile(x, array({0.25, 0.875}), 1, {.method = method});
}

Array positions_of_unique(const Array& x) {
  const UniqueAll found = unique_all(x, {.size = 9});
  return joined({found.values, found.indices, found.inverse_indices, found.counts});
}

Array density(const Array& x, const Array& weights) {
  const auto [counts, edges] =
      histogram(x, 4, {.range = {-1.5, 1.5}, .weights = abs(weights), .density = true});
  return joined({counts, edges});
}

std::vector<Row> numpy_rows() {
  using enum PadMode;
  using enum QuantileMethod;
  constexpr Derivatives checked = Derivatives::checked;
  return {
      {"stacks",
       OP(joined({vstack({a, b}), column_stack({a.T(), b}), dstack({a, a}), append(a, b)})),
       jax("joined(jnp.vstack([a, b]), jnp.column_stack([a.T, b]), jnp.dstack([a, a]), "
           "jnp.append(a, b))",
           "2x3 3", "f32")},
      {"split", OP(joined(split(a, {1, 3}, -1))),
       jax("joined(*jnp.split(a, [1, 3], -1))", "2x5", "f32")},
      {"meshgrid", OP(joined_pair(meshgrid(a, b))),
       jax("joined(*jnp.meshgrid(a, b))", "2 3", "f32")},
      {"tile_and_repeat", OP(joined({tile(a, {2, 1, 3}), repeat(a, 2, 0), rot90(a), rot90(a, -1)})),
       jax("joined(jnp.tile(a, (2, 1, 3)), jnp.repeat(a, 2, 0), jnp.rot90(a), jnp.rot90(a, -1))",
           "2x3; 0x2", "f32")},
      {"repeat_by_counts", OP(repeat(a, abs(b), 1, {.total_repeat_length = 11})),
       jax("jnp.repeat(a, abs(b), 1, total_repeat_length=11)", "2x5 5<3", "f32")},
      {"roll", OP(joined({roll(a, 4), roll(a, {-1, 7}, {0, 1}), roll(a, b, 1)})),
       jax("joined(jnp.roll(a, 4), jnp.roll(a, (-1, 7), (0, 1)), jnp.roll(a, b, 1))", "3x5 ()<99",
           "f32")},
      {"pad", OP(pad(a, {1, 2}, {.constant_values = b})),
       jax("jnp.pad(a, (1, 2), constant_values=b)", "2x3 (); 0 ()", "f32")},
      {"pad_by_copying",
       OP(joined({padded(a, edge), padded(a, reflect), padded(a, symmetric), padded(a, wrap)})),
       jax("joined(*(jnp.pad(a, ((1, 0), (7, 2)), mode) "
           "for mode in ('edge', 'reflect', 'symmetric', 'wrap')))",
           "2x3; 1x1", "f32")},

      {"triangles", OP(joined({tril(a), triu(a, -1), diag(b, -2), diag(b, 1)})),
       jax("joined(jnp.tril(a), jnp.triu(a, -1), jnp.diag(b, -2), jnp.diag(b, 1))", "2x3x4 3",
           "f32")},
      {"diagonals",
       OP(joined({diagonal(a, {.offset = 1, .axis1 = 2, .axis2 = 0}), cotan::trace(b)})),
       jax("joined(jnp.diagonal(a, 1, 2, 0), jnp.trace(b))", "4x2x4 3x3", "f32")},
      {"tensordot",
       OP(joined({tensordot(a, b, {2, 0}, {0, 1}), tensordot(a, b, 1), inner(a, b.T())})),
       jax("joined(jnp.tensordot(a, b, ((2, 0), (0, 1))), jnp.tensordot(a, b, 1), "
           "jnp.inner(a, b.T))",
           "2x3x4 4x2", "f32")},
      {"vector_products", OP(joined({vecdot(a, b), cross(a, b), matvec(a, b), vecmat(b, a.T())})),
       jax("joined(jnp.vecdot(a, b), jnp.cross(a, b), jnp.matvec(a, b), jnp.vecmat(b, a.T))",
           "5x3 3", "f32")},
      {"kron", OP(kron(a, b)), jax("jnp.kron(a, b)", "2x3 2x2; 3 2x2", "f32")},
      {"einsum", OP(einsum("...ij,kj,kk->i...", a, b, c)),
       jax("jnp.einsum('...ij,kj,kk->i...', a, b, c)", "2x3x5 4x5 4x4", "floats")},
      {"einsum_batched", OP(einsum("bqhd,bkhd->bhqk", a, b)),
       jax("jnp.einsum('bqhd,bkhd->bhqk', a, b)", "2x17x3x16 2x19x3x16", "f32")},

      {"searchsorted",
       OP(joined({searchsorted(sort(a), b), searchsorted(sort(a), b, {.side = Side::right}),
                  isin(b, a).astype(i32)})),
       jax("joined(jnp.searchsorted(jnp.sort(a), b), jnp.searchsorted(jnp.sort(a), b, 'right'), "
           "jnp.isin(b, a) * 1)",
           "11<6 3x5<9", "f32")},
      {"argwhere", OP(argwhere(a > 0, {.size = 9, .fill_value = -1})),
       jax("jnp.argwhere(a > 0, size=9, fill_value=-1)", "3x4; 5x7", "f32")},
      {"compress", OP(compress(b > 0, a, 1, {.size = 6, .fill_value = 9})),
       jax("jnp.compress(b > 0, a, 1, size=6, fill_value=9)", "2x7 7", "f32")},
      {"unique", OP(unique(a, {.size = 7})), jax("jnp.unique(a, size=7)", "2x3; 9", "f32"), checked,
       Halves::unchecked},
      {"unique_all", OP(positions_of_unique(a)),
       jax("joined(*jnp.unique_all(a, size=9))", "3x5<3", "f32")},

      {"quantile", OP(quantile(a, abs(b) / 2, {0, 2})),
       jax("jnp.quantile(a, abs(b) / 2, (0, 2))", "3x4x5 2", "f32")},
      {"quantile_methods",
       OP(joined({quartiles(a, lower), quartiles(a, higher), quartiles(a, midpoint),
                  quartiles(a, nearest)})),
       jax("joined(*(jnp.quantile(a, jnp.array([0.25, 0.875]), 1, method=method) "
           "for method in ('lower', 'higher', 'midpoint', 'nearest')))",
           "3x7", "f32")},
      {"nan_reductions",
       OP(joined({nanmax(with_nans(a)), nanstd(with_nans(a), 0, {.ddof = 1}),
                  nanmedian(with_nans(a), 0)})),
       jax("(lambda x: joined(jnp.nanmax(x), jnp.nanstd(x, 0, ddof=1), jnp.nanmedian(x, 0)))"
           "(jnp.where(a > 1, np.nan, a))",
           "6x3", "f32")},
      {"covariance", OP(cov(a, {.aweights = abs(b)})),
       jax("jnp.cov(a, aweights=abs(b))", "2x7 7", "f32")},
      {"histograms", OP(joined({density(a, b), bincount(abs(c), {.weights = a, .length = 4})})),
       jax("joined(joined(*jnp.histogram(a, 4, (-1.5, 1.5), abs(b), True)), "
           "jnp.bincount(abs(c), a, length=4))",
           "19 19 19<5", "f32"),
       checked, Halves::unchecked},

      {"differences",
       OP(joined({diff(a, {.n = 2, .prepend = 1}), trapezoid(a, {.x = b}), gradient(a, {.x = b})})),
       jax("joined(jnp.diff(a, 2, prepend=1), jnp.trapezoid(a, b), jnp.gradient(a, b, axis=1))",
           "3x5 5", "f32")},
      {"interp", OP(interp(a, sort(b), c, {.left = 3})),
       jax("jnp.interp(a, jnp.sort(b), c, left=3)", "3x5 4 4", "f32")},
      {"polyval", OP(joined({polyval(a, b), logspace(b(0), 1, 4), geomspace(abs(b), 9, 3)})),
       jax("joined(jnp.polyval(a, b), jnp.logspace(b[0], 1, 4), jnp.geomspace(abs(b), 9, 3))",
           "4 3", "f32")},

      {"sinc", OP(joined({sinc(a / 4), logaddexp2(a, b), deg2rad(a), heaviside(a, b)})),
       jax("joined(jnp.sinc(a / 4), jnp.logaddexp2(a, b), jnp.deg2rad(a), jnp.heaviside(a, b))",
           "11 11", "f64")},
      {"parts_of_floats",
       OP(joined({remainder(a, b), ldexp(a, c), frexp(a).first, modf(a).first, nextafter(a, b)})),
       jax("joined(a - jnp.rint(a / b) * b, jnp.ldexp(a, c), jnp.frexp(a)[0], jnp.modf(a)[0], "
           "jnp.nextafter(a, b))",
           "7 7 7<3", "f32"),
       checked, Halves::unchecked},
      {"bit_counts", OP(joined({population_count(a), clz(a), gcd(a, b)})),
       jax("joined(lax.population_count(a), lax.clz(a), jnp.gcd(a, b))", "19 19", "i32")},
      {"packbits", OP(joined({packbits(tile(a > 0, {8, 1}), {.axis = 0}), unpackbits(a)})),
       jax("joined(jnp.packbits(jnp.tile(a > 0, (8, 1)), 0), jnp.unpackbits(a))", "3x2", "u8")},
  };
}

const Rows numpy_added(Made::by_composition, numpy_rows);

}  // namespace
}  // namespace cotan::test
