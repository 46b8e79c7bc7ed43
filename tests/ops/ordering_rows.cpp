// Rows for running totals, sorts and scatters. After changing the second half of a row, run
// tools/make_references.py ordering.
#include "ops/table.hpp"

namespace cotan::test {
namespace {

const CumulativeOptions backwards{.reverse = true};
const SortOptions downwards{.descending = true};

std::vector<Row> ordering_primitives() {
  return {
      {"cumsum_reverse", OP(cumsum(a, 1, backwards)),
       jax("lax.cumsum(a, 1, reverse=True)", "2x67x3; 2x3", "floats")},
      {"cummax", OP(cummax(a)), jax("lax.cummax(a)", "67; 0; 5x19", "numbers")},
      {"cummin", OP(cummin(a, -1, backwards)),
       jax("lax.cummin(a, 1, reverse=True)", "3x7", "floats")},
      {"sort_descending", OP(sort(a, -1, downwards)), jax("jnp.sort(a, descending=True)", "3x19")},
      {"top_k_indices", OP(top_k(ceil(a) + 4, 3).indices.astype(i32)),
       jax("lax.top_k(jnp.ceil(a) + 4, 3)[1]", "2x200; 3", "floats")},
      {"scatter_multiply", OP(a.at(b).multiply(c)),
       jax("a.at[b].multiply(c)", "5x3 9<5 9x3; 5 0<5 0", "floats")},
      {"scatter_max", OP(a.at(all, b).max(c)), jax("a.at[:, b].max(c)", "3x5 9<5 3x9", "numbers")},
  };
}

Array segments(const Array& data, const Array& ids) {
  return stack({segment_sum(data, ids, 2, dropped), segment_prod(data, ids, 2, dropped),
                segment_min(data, ids, 2, dropped), segment_max(data, ids, 2, dropped)});
}

std::vector<Row> ordering_compositions() {
  return {
      {"cumulative_prod", OP(cumulative_prod(a, 1, {.include_initial = true})),
       jax("jnp.cumulative_prod(a, axis=1, include_initial=True)", "2x5; 2x0", "floats")},
      {"cumlogsumexp", OP(cumlogsumexp(a * 4, 0, backwards)),
       jax("lax.cumlogsumexp(a * 4, reverse=True)", "67x2; 1", "floats")},
      {"top_k", OP(top_k(a, 2, 0).values), jax("lax.top_k(a.T, 2)[0].T", "7x3", "floats")},
      {"lexsort", OP(lexsort({ceil(a), b}, 0)),
       jax("jnp.lexsort((jnp.ceil(a), b), 0)", "19x2 19x2<2", "f32")},
      {"scatter_divide", OP(a.at(b, all, b).divide(c + 3, dropped)),
       jax("a.at[b, :, b].divide(c + 3, mode='drop')", "3x2x2 2x4<4 2", "floats")},
      {"scatter_min_slice", OP(a.at(slice(1, none)).min(b)),
       jax("a.at[1:].min(b)", "4x3 3", "floats")},
      {"segments", OP(segments(a, b)),
       jax("jnp.stack([getattr(jax.ops, 'segment_' + f)(a, b, 2) "
           "for f in ('sum', 'prod', 'min', 'max')])",
           "13x2 13<3", "floats")},
  };
}

const Rows ordering_added(Made::with_primitives, ordering_primitives);
const Rows ordering_composed(Made::by_composition, ordering_compositions);

}  // namespace
}  // namespace cotan::test
