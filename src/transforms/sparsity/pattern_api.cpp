// The pattern of a linear function. As that is a derivative, users' rules have been applied, and
// what has no slope is gone.
#include "transforms/public_graph.hpp"
#include "transforms/simplify.hpp"
#include "transforms/sparsity/propagate.hpp"

#include <cotan/sparse.hpp>

namespace cotan::detail {
namespace {

using namespace sparsity;

// A recorded float may be differentiated later, so that a zero in it does not stay one.
Fact captured_fact(const Array& capture) {
  const Array known =
      is_stored(capture) || is_floating(spec_of(capture).dtype) ? capture : try_stored(capture);
  return known.has_value() && is_stored(known) ? constant_fact(known) : Fact();
}

}  // namespace

SparsityPattern linear_pattern(const cotan::Graph& graph) {
  const GraphData& data = data_of(graph);
  const std::vector<Spec> specs = data.input_specs();
  SparsityPattern pattern{data.output_specs()[0].shape.count(), specs.back().shape.count()};
  Sets::require_room(pattern.rows);

  Sets sets(pattern.columns);
  std::vector<SetId> unknowns(pattern.columns);
  for (std::size_t i = 0; i < unknowns.size(); ++i) unknowns[i] = Sets::only(i);
  std::vector<Fact> inputs(specs.size());
  inputs.back().elements = Elements(std::move(unknowns));
  for (const Array& capture : data.captures) inputs.push_back(captured_fact(capture));
  const Elements rows = propagate(sets, simplify(*data.graph), std::move(inputs))[0].elements;

  std::vector<SetId> in_order(pattern.rows);
  for (std::size_t i = 0; i < in_order.size(); ++i) in_order[i] = rows[i];
  std::ranges::sort(in_order);
  std::size_t size = 0;
  for (const SetId set : in_order) Sets::require_room(size += sets.members(set).size());

  pattern.row_indices.reserve(size);
  pattern.column_indices.reserve(size);
  for (std::int64_t row = 0; row < pattern.rows; ++row) {
    for (const std::uint32_t column : sets.members(rows[row])) {
      pattern.row_indices.push_back(row);
      pattern.column_indices.push_back(column);
    }
    pattern.row_starts.push_back(pattern.size());
  }
  return pattern;
}

}  // namespace cotan::detail
