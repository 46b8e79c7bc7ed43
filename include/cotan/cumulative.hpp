// Running totals. Unlike a `scan`, each is computed in parallel.
#pragma once

#include <cotan/detail/any_tree.hpp>

namespace cotan {

struct CumulativeOptions {
  detail::NamedOnly named_only = {};
  bool reverse = false;          // from the last element to the first; totals keep their places
  bool include_initial = false;  // the total of no elements comes first, or with `reverse` last
};

/// Along an axis; with no axis, along the flattened array. Dtypes widen as for `sum`.
Array cumsum(Operand x, std::optional<std::int64_t> axis = {},
             const CumulativeOptions& options = {});
/// The same for products. Its derivatives are right at zeros too.
Array cumprod(Operand x, std::optional<std::int64_t> axis = {},
              const CumulativeOptions& options = {});
/// As `cumsum`, but only a vector may leave out the axis.
Array cumulative_sum(Operand x, std::optional<std::int64_t> axis = {},
                     const CumulativeOptions& options = {});
/// As `cumprod`, but only a vector may leave out the axis.
Array cumulative_prod(Operand x, std::optional<std::int64_t> axis = {},
                      const CumulativeOptions& options = {});

/// The greatest element so far, which is NaN from the first NaN on. Ties share the gradient.
Array cummax(Operand x, std::int64_t axis = 0, const CumulativeOptions& options = {});
/// The same for the least.
Array cummin(Operand x, std::int64_t axis = 0, const CumulativeOptions& options = {});
/// `log(cumsum(exp(x)))`, without overflow or underflow.
Array cumlogsumexp(Operand x, std::int64_t axis = 0, const CumulativeOptions& options = {});

struct AssociativeScanOptions {
  detail::NamedOnly named_only = {};
  bool reverse = false;  // as if the elements were flipped first, and the totals afterwards
  std::int64_t axis = 0;
};

namespace detail {
AnyTree associative_scan_of_trees(TreeFunction combine, const AnyTree& elements,
                                  const AssociativeScanOptions& options, Location location);
}  // namespace detail

/// The running totals of a tree's slices under an associative `combine(earlier, later)`. That is
/// called about 2 log2(n) times, each time on many slices at once, so n cannot be a named size.
template <class Combine, class Elements>
[[nodiscard]] auto associative_scan(Combine combine, const Elements& elements,
                                    const AssociativeScanOptions& options = {},
                                    Location location = Location::current()) {
  using Tree = detail::TracedType<Combine, 0, Elements>;
  static_assert(std::is_convertible_v<detail::ResultOf<Combine, Tree, Tree>, Tree>,
                "cotan: the function of an associative_scan must return the type of its arguments");
  const auto on_trees = [&](const detail::Trees& pair) {
    return detail::Trees{
        detail::erase_as<Tree>(detail::call_on<Tree, Tree>(combine, pair, location), location)};
  };
  return detail::associative_scan_of_trees(on_trees, detail::erase_as<Tree>(elements, location),
                                           options, location)
      .template as<Tree>();
}

}  // namespace cotan
