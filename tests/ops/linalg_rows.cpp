// Linear algebra. The first shape of a row is tiny, and a later one reaches LAPACK, or on a GPU the
// generated loops. Signs that are arbitrary are squared away.
#include "ops/table.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test {
namespace {

using namespace linalg;

// The table's operands are nearly of rank two, so they are mixed and kept away from singular.
Array mixed(const Array& a) { return sin(5 * a); }
Array regular(const Array& a) { return mixed(a) + 4 * flip(eye(a.shape(-1)), 0); }
Array definite(const Array& a) { return mixed(a) + 6 * eye(a.shape(-1)); }

Array end_to_end(const Arrays& parts) {
  Arrays flat;
  for (const Array& part : parts) flat.push_back(ravel(part));
  return concatenate(flat);
}

Array lu_parts(const Array& a) {
  const auto [p, l, u] = lu(mixed(a));
  return end_to_end({p, l, u});
}
Array qr_parts(const Array& a) {
  const auto [q, r] = qr(mixed(a));
  return end_to_end({q, r});
}
Array eigh_parts(const Array& a) {
  const auto [values, vectors] = eigh(mixed(a));
  return end_to_end({values, square(vectors)});
}
Array svd_parts(const Array& a) {
  const auto [u, s, vh] = svd(mixed(a), {.full_matrices = false});
  return end_to_end({square(u), s, square(vh)});
}
Array slogdet_parts(const Array& a) {
  const auto [sign, size] = slogdet(regular(a));
  return sign * size;
}

std::vector<Row> linalg_rows() {
  constexpr Derivatives checked = Derivatives::checked;
  return {
      {"cholesky", OP(cholesky(definite(a))),
       jax("jnp.linalg.cholesky(jnp.sin(5 * a) + 6 * jnp.eye(a.shape[-1]))", "3x3; 2x9x9",
           "floats")},
      {"solve_triangular", OP(solve_triangular(definite(a), b, {.trans = true})),
       jax("jsp.linalg.solve_triangular(jnp.sin(5 * a) + 6 * jnp.eye(len(a)), b, trans=1)",
           "3x3 3x2; 9x9 9", "floats")},
      {"solve", OP(solve(regular(a), b)),
       jax("jnp.linalg.solve(jnp.sin(5 * a) + 4 * jnp.eye(a.shape[-1])[::-1], b)",
           "3x3 3; 2x9x9 9x2", "floats")},
      {"lu", OP(lu_parts(a)),
       jax("jnp.concatenate([x.ravel() for x in jsp.linalg.lu(jnp.sin(5 * a))])", "3x2; 9x5",
           "floats"),
       checked, Halves::unchecked},
      {"qr", OP(qr_parts(a)),
       jax("jnp.concatenate([x.ravel() for x in jnp.linalg.qr(jnp.sin(5 * a))])", "3x2; 2x9x3",
           "floats"),
       checked, Halves::unchecked},
      {"eigh", OP(eigh_parts(a)),
       jax("jnp.concatenate([x.ravel() ** n for x, n in zip(jnp.linalg.eigh(jnp.sin(5 * a)), (1, "
           "2))])",
           "2x2; 2x5x5", "floats"),
       checked, Halves::unchecked},
      {"svd", OP(svd_parts(a)),
       jax("jnp.concatenate([x.ravel() ** n for x, n in zip(jnp.linalg.svd(jnp.sin(5 * a), False), "
           "(2, 1, 2))])",
           "3x2; 7x3", "floats"),
       checked, Halves::unchecked},
      {"slogdet", OP(slogdet_parts(a)),
       jax("jnp.multiply(*jnp.linalg.slogdet(jnp.sin(5 * a) + 4 * jnp.eye(a.shape[-1])[::-1]))",
           "2x2; 2x9x9", "floats")},
      {"det", OP(det(regular(a) / 4)),
       jax("jnp.linalg.det(jnp.sin(5 * a) / 4 + jnp.eye(a.shape[-1])[::-1])", "3x3; 2x5x5",
           "floats")},
      {"lstsq", OP(lstsq(mixed(a), b).solution),
       jax("jnp.linalg.lstsq(jnp.sin(5 * a), b)[0]", "3x2 3; 2x5 2x3", "floats"), checked,
       Halves::unchecked},
      {"expm", OP(expm(mixed(a))), jax("jsp.linalg.expm(jnp.sin(5 * a))", "2x2; 2x9x9", "floats"),
       checked, Halves::unchecked},
      {"norms",
       OP(end_to_end({norm(a), vector_norm(a, {.ord = 3, .axis = 0}), matrix_norm(a, {.ord = 1})})),
       jax("jnp.hstack([jnp.linalg.norm(a), jnp.linalg.norm(a, 3, 0), jnp.linalg.norm(a, 1)])",
           "3x4", "floats")},
  };
}

const Rows linalg_added(Made::by_composition, linalg_rows);

}  // namespace
}  // namespace cotan::test
