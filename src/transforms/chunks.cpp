#include "transforms/chunks.hpp"

#include "ops/custom.hpp"
#include "ops/selection.hpp"
#include "transforms/batch.hpp"

#include <cmath>

namespace cotan::detail {
namespace {

using Span = std::span<const Array>;

// A first axis, as `count` whole chunks and then a remainder.
struct Chunks {
  Chunks(std::int64_t total, std::int64_t chunk)
      : size(chunk), count(total / chunk), remainder(total % chunk) {}

  [[nodiscard]] std::int64_t covered() const { return count * size; }

  [[nodiscard]] Arrays whole(Span arrays) const {
    Arrays parts;
    for (const Array& x : arrays) {
      Shape shape = shape_of(x);
      shape[0] = size;
      shape.insert(0, count);
      parts.push_back(reshape(slice_along(x, 0, 0, covered()), shape));
    }
    return parts;
  }

  [[nodiscard]] Arrays rest(Span arrays) const {
    Arrays parts;
    for (const Array& x : arrays) parts.push_back(slice_along(x, 0, covered(), remainder));
    return parts;
  }

  // The inverse of `whole` and `rest`, for one array.
  [[nodiscard]] Array merge(const Array& chunks, const Array& tail) const {
    Shape shape = shape_of(chunks);
    shape.erase(0);
    shape[0] = covered();
    const Array head = reshape(chunks, shape);
    return remainder == 0 ? head : concatenate({head, tail});
  }

  std::int64_t size, count, remainder;
};

Batch bind_all_lanes(const ClosedGraph& lane, Span inputs, Dim size) {
  Batch batch{Arrays(inputs), Flags(inputs.size(), true)};
  batch.values.append(lane.captures);
  return bind_batched(lane.graph, batch, size);
}

Arrays carries_then_stacked(LoopResults results) {
  results.carries.append(results.stacked);
  return std::move(results.carries);
}

// The steps of a loop from number `start`.
LoopResults bind_part(Loop part, const Array& start, LoopBody body) {
  return bind_loop(std::move(part), [&](const Array& index, Span carries, Span slices) {
    return body(start + index, carries, slices);
  });
}

Arrays bind_checkpointed_part(const Loop& part, const Array& start, LoopBody body) {
  return bind_checkpoint([&] { return carries_then_stacked(bind_part(part, start, body)); });
}

LoopResults checkpoint_fixed_length(const Loop& loop, LoopBody body) {
  const std::int64_t length = loop.form.length->value();
  if (length < 2) return bind_loop(loop, body);
  const Chunks chunks(length, static_cast<std::int64_t>(std::ceil(std::sqrt(length))));
  const auto part = [&](std::int64_t steps, Span carries, Span sequences) {
    return Loop{.form = {.length = steps, .is_reverse = loop.form.is_reverse},
                .carries = Arrays(carries),
                .sequences = Arrays(sequences)};
  };

  Arrays carries = loop.carries;
  LoopResults tail;
  const auto bind_tail = [&] {
    if (chunks.remainder == 0) return;
    tail = bind_part(part(chunks.remainder, carries, chunks.rest(loop.sequences)), chunks.covered(),
                     body);
    carries = tail.carries;
  };

  if (loop.form.is_reverse) bind_tail();
  LoopResults head = bind_loop(part(chunks.count, carries, chunks.whole(loop.sequences)),
                               [&](const Array& chunk, Span state, Span slices) {
                                 return bind_checkpointed_part(part(chunks.size, state, slices),
                                                               chunk * chunks.size, body);
                               });
  carries = head.carries;
  if (!loop.form.is_reverse) bind_tail();

  tail.stacked.resize(head.stacked.size());
  for (std::size_t i = 0; i < head.stacked.size(); ++i)
    head.stacked[i] = chunks.merge(head.stacked[i], tail.stacked[i]);
  return {{}, std::move(carries), std::move(head.stacked)};
}

// Chunk j has j + 1 steps, so no chunk is much longer than the square root of the steps before it,
// wherever a condition may end the loop. Chunks past the count have a negative length.
LoopResults checkpoint_growing(const Loop& loop, LoopBody body) {
  const Array chunks = cast(sqrt(2.0 * maximum(loop.count, 0)), i64, true) + 1;
  return bind_loop({loop.form, chunks, loop.carries}, [&](const Array& chunk, Span state, Span) {
    const Array start = floor_divide(chunk * (chunk + 1), 2);
    const Array steps = minimum(chunk + 1, loop.count - start);
    return bind_checkpointed_part({loop.form, steps, Arrays(state)}, start, body);
  });
}

LoopResults checkpoint_counted(const Loop& loop, LoopBody body) {
  const Array size = cast(ceil(sqrt(maximum(loop.count, 1))), i64, true);
  const Array chunks = floor_divide(loop.count + size - 1, size);
  return bind_loop({loop.form, chunks, loop.carries}, [&](const Array& chunk, Span state, Span) {
    const Array start = chunk * size;
    const Array steps = minimum(size, loop.count - start);
    return bind_checkpointed_part({loop.form, steps, Arrays(state)}, start, body);
  });
}

// Picks along the first axis of `x`, with indices that are known to be in range.
Selection rows_of(const Array& x) {
  Selection rows;
  for (const Dim size : shape_of(x))
    rows.axes.push_back({Selection::Axis::Kind::window, 0, 1, size});
  rows.axes[0] = {Selection::Axis::Kind::indexed};
  return rows;
}

Arrays rows_at(Span arrays, const Array& indices) {
  Arrays rows;
  for (const Array& x : arrays) rows.push_back(read_selection(x, rows_of(x), {&indices, 1}));
  return rows;
}

// Outputs would have to be carried, and each checkpoint would then keep all of them.
LoopResults checkpoint_named_length(const Loop& loop, LoopBody body) {
  const Dim length = *loop.form.length;
  return checkpoint_counted(
      {{}, Array(length), loop.carries}, [&](const Array& step, Span state, Span) {
        const Array index = loop.form.is_reverse ? Array(length - 1) - step : step;
        Arrays next = body(index, state, rows_at(loop.sequences, cast(index, i64)));
        if (next.size() > state.size())
          fail(
              "scan cannot checkpoint a loop that has outputs and the named length {}. Leave out "
              ".checkpoint, or compile for a fixed length",
              length);
        return next;
      });
}

// Whole chunks and then single lanes, as no polynomial gives the size of the remainder.
Arrays bind_named_chunks(const ClosedGraph& lane, Span inputs, Dim size, std::int64_t chunk,
                         Flags& is_batched) {
  // Adding to -0 keeps every value, and has a cheaper transpose than setting.
  Arrays results;
  for (const Spec& spec : specs_at(lane.graph, lane.graph.outputs))
    results.push_back(full(with_batch(size, spec.shape), -0.0, spec.dtype));
  const auto sweep = [&](const Array& first, const Array& count, std::int64_t width) {
    results = bind_loop({{}, count, results}, [&](const Array& step, Span so_far, Span) {
                const Array indices = first + step * width + iota(width, i64);
                const Batch part = bind_all_lanes(lane, rows_at(inputs, indices), width);
                is_batched = part.is_batched;
                Arrays next;
                for (std::size_t i = 0; i < so_far.size(); ++i)
                  next.push_back(update_selection(so_far[i], rows_of(so_far[i]), {&indices, 1},
                                                  Combine::add,
                                                  cast(part.values[i], spec_of(so_far[i]).dtype)));
                return next;
              }).carries;
  };
  const Array whole = floor_divide(Array(size), chunk);
  sweep(0, whole, chunk);
  if (chunk > 1) sweep(whole * chunk, Array(size) - whole * chunk, 1);
  return results;
}

}  // namespace

Batch bind_lanes(const ClosedGraph& lane, Span inputs, Dim size,
                 std::optional<std::int64_t> chunk) {
  if (!chunk || known_at_most(size, *chunk)) return bind_all_lanes(lane, inputs, size);
  Flags is_batched;
  const auto first_lane = [&](const Array& lanes, std::size_t i) {
    const Spec& spec = lane.graph.spec(lane.graph.outputs[i]);
    return cast(lanes(0), spec.dtype, spec.weak);
  };
  if (!size.is_constant()) {
    Arrays results = bind_named_chunks(lane, inputs, size, *chunk, is_batched);
    is_batched.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i)
      if (!is_batched[i]) results[i] = first_lane(results[i], i);
    return {std::move(results), std::move(is_batched)};
  }

  const Chunks chunks(size.value(), *chunk);
  Arrays results = bind_loop({.form = {.length = chunks.count}, .sequences = chunks.whole(inputs)},
                             [&](const Array&, Span, Span slices) {
                               Batch part = bind_all_lanes(lane, slices, chunks.size);
                               is_batched = std::move(part.is_batched);
                               return std::move(part.values);
                             })
                       .stacked;
  const Arrays tail = chunks.remainder > 0
                          ? bind_all_lanes(lane, chunks.rest(inputs), chunks.remainder).values
                          : Arrays(results.size());

  is_batched.resize(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = is_batched[i] ? chunks.merge(results[i], tail[i]) : first_lane(results[i], i);
  return {std::move(results), std::move(is_batched)};
}

LoopResults bind_checkpointed_loop(const Loop& loop, LoopBody body) {
  if (loop.form.length && !loop.form.length->is_constant())
    return checkpoint_named_length(loop, body);
  if (loop.form.length) return checkpoint_fixed_length(loop, body);
  return loop.form.is_conditional ? checkpoint_growing(loop, body) : checkpoint_counted(loop, body);
}

}  // namespace cotan::detail
