// A scan in about 2 log2(n) rounds, for the work of two passes: neighbours are combined in pairs,
// the pairs are scanned, and the places between their totals are filled in.
#include "transforms/boundary.hpp"

#include <cotan/cumulative.hpp>

namespace cotan::detail {
namespace {

constexpr std::string_view scan_name = "associative_scan";

class PairwiseScan {
 public:
  PairwiseScan(TreeFunction combine, const AnyTree& elements, std::size_t axis, Location location)
      : elements_(elements),
        combine_(scan_name, combine, {elements, elements}, location),
        axis_(axis) {}

  [[nodiscard]] Arrays totals_of(Arrays leaves) const {
    const std::int64_t length = shape_of(leaves[0])[axis_], pairs = length / 2;
    if (pairs == 0) return leaves;
    const Arrays odd = totals_of(combined(part(leaves, 0, pairs, 2), part(leaves, 1, pairs, 2)));
    if (const std::int64_t between = (length - 1) / 2; between > 0)
      set_every_other(leaves, 2, combined(part(odd, 0, between, 1), part(leaves, 2, between, 2)));
    set_every_other(leaves, 1, odd);
    return leaves;
  }

 private:
  [[nodiscard]] Arrays part(Arrays leaves, Dim start, Dim count, Dim step) const {
    for (Array& leaf : leaves) leaf = slice_along(leaf, axis_, start, count, step);
    return leaves;
  }

  void set_every_other(Arrays& leaves, std::int64_t start, const Arrays& values) const {
    std::vector<Index> places(axis_, all);
    places.emplace_back(slice(start, none, 2));
    for (std::size_t i = 0; i < leaves.size(); ++i)
      leaves[i] = At(leaves[i], places).set(values[i]);
  }

  [[nodiscard]] Arrays combined(Arrays earlier, const Arrays& later) const {
    earlier.append(later);
    Arrays results = combine_(earlier);
    require_one_structure(scan_name, "the elements", elements_, "the result",
                          combine_.results()[0]);
    for (std::size_t i = 0; i < results.size(); ++i)
      if (spec_of(results[i]) != spec_of(later[i]))
        fail(
            "{} needs a function that keeps shapes and dtypes, but it turns two of {} into {}, in "
            "{}. It gets many slices at once, along axis {}",
            scan_name, spec_of(later[i]), spec_of(results[i]),
            leaf_name("the result", elements_, i), axis_);
    return results;
  }

  const AnyTree& elements_;
  UserFunction combine_;
  std::size_t axis_;
};

}  // namespace

AnyTree associative_scan_of_trees(TreeFunction combine, const AnyTree& elements,
                                  const AssociativeScanOptions& options, Location location) {
  const CallSite site(location);
  require_leaves(scan_name, "the elements", elements);
  Arrays leaves{std::span(elements.leaves)};
  if (leaves.empty()) return elements;
  const DefaultDevice device(leaves);

  const Spec& first = spec_of(elements.leaves[0]);
  const std::size_t axis = resolve_axis(scan_name, options.axis, first);
  if (!first.shape[axis].is_constant())
    fail("{} cannot halve axis {} of {}, whose size is named. Use scan", scan_name, axis, first);
  for (std::size_t i = 1; i < leaves.size(); ++i)
    if (const Shape& shape = shape_of(leaves[i]);
        shape.size() <= axis || shape[axis] != first.shape[axis])
      fail("{} needs one size along axis {}, but {} is {} and {} is {}", scan_name, axis,
           leaf_name("the elements", elements, 0), first, leaf_name("the elements", elements, i),
           spec_of(leaves[i]));

  const auto in_order = [&](Arrays arrays) {
    if (options.reverse)
      for (Array& x : arrays) x = flip(x, axis);
    return arrays;
  };
  const PairwiseScan scan(combine, elements, axis, location);
  return with_leaves(elements, in_order(scan.totals_of(in_order(leaves))));
}

}  // namespace cotan::detail
