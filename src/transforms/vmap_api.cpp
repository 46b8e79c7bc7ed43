// vmap: finds the batch in the user's trees, traces one lane, and puts the batch back.
#include "graph/precision.hpp"
#include "ops/named_sizes.hpp"
#include "transforms/boundary.hpp"
#include "transforms/chunks.hpp"

#include <cotan/vmap.hpp>

namespace cotan::detail {
namespace {

void require_one_each(const BatchAxes& axes, std::string_view option, std::size_t count,
                      std::string_view things) {
  if (!axes.is_shared() && axes.list().size() != count)
    fail("vmap has {} axes in .{} for {} {}. Give one for each, or one without braces for all",
         axes.list().size(), option, count, things);
}

std::optional<std::int64_t> axis_for(const BatchAxes& axes, std::size_t tree) {
  return axes.list()[axes.is_shared() ? 0 : tree].position;
}

bool has_axis(const Array& x, std::int64_t axis) { return axis >= -x.ndim() && axis < x.ndim(); }

// The leaves that are mapped, each with the batch as its first axis.
struct MappedLeaves {
  Arrays values;
  std::vector<std::size_t> positions;  // among all the leaves
  std::vector<Spec> lane_specs;
  Dim size;
};

MappedLeaves find_batch(const Trees& arguments, const BatchAxes& axes) {
  require_one_each(axes, "in", arguments.size(), "arguments");
  MappedLeaves mapped;
  std::string first;  // the leaf that set the size
  std::size_t position = 0;
  for (std::size_t a = 0; a < arguments.size(); ++a) {
    require_leaves("vmap", argument_name(a), arguments[a]);
    const std::optional<std::int64_t> axis = axis_for(axes, a);
    for (std::size_t i = 0; i < arguments[a].leaves.size(); ++i, ++position) {
      if (!axis) continue;
      const Array& leaf = arguments[a].leaves[i];
      const auto describe = [&] {
        return fmt::format("axis {} of {}, which is {}", *axis,
                           leaf_name(argument_name(a), arguments[a], i), spec_of(leaf));
      };
      if (!has_axis(leaf, *axis))
        fail("vmap cannot map {}. Give none in .in for an argument that every lane shares",
             describe());
      if (mapped.values.empty()) {
        mapped.size = leaf.shape(*axis);
        first = describe();
      } else if (leaf.shape(*axis) != mapped.size &&
                 !may_be_equal(leaf.shape(*axis), mapped.size)) {
        fail("vmap needs one batch size, but finds {} along {}, and {} along {}", mapped.size,
             first, leaf.shape(*axis), describe());
      }
      mapped.values.push_back(
          with_size("vmap", *axis == 0 ? leaf : moveaxis(leaf, *axis, 0), 0, mapped.size));
      mapped.positions.push_back(position);
      mapped.lane_specs.emplace_back(spec_of(mapped.values.back())).shape.erase(0);
    }
  }
  if (mapped.values.empty()) fail("vmap needs at least one array to map, to know the batch size");
  return mapped;
}

// `results` are those of one lane.
Trees place_batch(Trees results, const Batch& batch, Dim size, const BatchAxes& axes) {
  require_one_each(axes, "out", results.size(), "results");
  std::size_t position = 0;
  for (std::size_t r = 0; r < results.size(); ++r) {
    const std::optional<std::int64_t> axis = axis_for(axes, r);
    for (std::size_t i = 0; i < results[r].leaves.size(); ++i, ++position) {
      Array& leaf = results[r].leaves[i];
      const auto name = [&] { return leaf_name(result_name(results, r), results[r], i); };
      const Array& value = batch.values[position];
      const bool is_batched = position < batch.is_batched.size() && batch.is_batched[position];
      if (!axis) {
        if (is_batched)
          fail("vmap has none in .out for {}, which depends on a mapped argument", name());
        leaf = value;
        continue;
      }
      const Array lanes = is_batched ? cast(value, leaf.dtype()) : spread(strengthen(value), size);
      if (!has_axis(lanes, *axis))
        fail("vmap cannot put the batch at axis {} of {}, which is {} in each lane", *axis, name(),
             spec_of(leaf));
      leaf = *axis == 0 ? lanes : moveaxis(lanes, 0, *axis);
    }
  }
  return results;
}

}  // namespace

Trees vmap_trees(TreeFunction f, const Trees& arguments, const VmapOptions& options,
                 Location location) {
  const CallSite site(location);
  if (options.chunk && *options.chunk < 1)
    fail("vmap needs a chunk of at least 1, not {}", *options.chunk);
  const MappedLeaves mapped = find_batch(arguments, options.in);
  const DefaultDevice device(mapped.values);

  // The other leaves are captured, so the function may read those that are known.
  const UserFunction function("vmap", f, arguments, location);
  const ClosedGraph lane = trace_function(mapped.lane_specs, [&](std::span<const Array> slices) {
    Arrays leaves = leaves_of(arguments);
    for (std::size_t i = 0; i < slices.size(); ++i) leaves[mapped.positions[i]] = slices[i];
    return function(leaves);
  });
  Batch batch = bind_lanes(lane, mapped.values, mapped.size, options.chunk);
  const Arrays of_a_lane = leaves_of(function.results());
  for (std::size_t i = 0; i < of_a_lane.size(); ++i)
    batch.values[i] = with_mark(std::move(batch.values[i]), node_of(of_a_lane[i]).default_mark);
  return place_batch(function.results(), batch, mapped.size, options.out);
}

}  // namespace cotan::detail
