// Sorting, as a bottom-up merge sort of each row.
#include "ops/ops.hpp"

namespace cotan {
namespace detail {
namespace {

using namespace loops;

Value precedes(Value a, Value b) { return (a < b) | (is_nan(b) & !is_nan(a)); }

// Keys and their positions. Each row has room for two copies, and a pass reads one and writes the
// other.
class MergeSort {
 public:
  MergeSort(Builder& out, const Spec& keys, DType positions)
      : out_(out),
        length_(out.size(keys.shape.back())),
        keys_(out.allocate(keys.dtype, 2 * keys.shape.count(), Space::workspace)),
        positions_(out.allocate(positions, 2 * keys.shape.count(), Space::workspace)) {}

  void put(Value slot, Value key, Value position) {
    out_.store({keys_, affine(slot)}, key);
    out_.store({positions_, affine(slot)}, position);
  }
  Value position_at(Value slot) { return out_.load({positions_, affine(slot)}); }

  /// Sorts the row that starts at `start`, and returns where it then starts.
  Value sort(Value start) {
    const Address half{out_.allocate(i64, 1)};
    out_.store(half, out_.size(0));
    out_.loop(LoopKind::serial, 62, [&](Value pass) {
      const Value width = pass.like(1) << pass;
      out_.branch(width < length_, [&] {
        const Value from = out_.load(half), to = length_ - from;
        out_.loop(LoopKind::serial, out_.size(0), (length_ + 2 * width - 1) / (2 * width), 1,
                  [&](Value pair) {
                    const Value low = pair * (2 * width);
                    merge(start + from, start + to, low, min(low + width, length_),
                          min(low + 2 * width, length_));
                  });
        out_.store(half, to);
      });
    });
    return start + out_.load(half);
  }

 private:
  void merge(Value from, Value to, Value low, Value middle, Value high) {
    const Address next_left{out_.allocate(i64, 1)};
    out_.store(next_left, low);
    out_.loop(LoopKind::serial, low, high, 1, [&](Value next) {
      const auto key_at = [&](Value i) {
        return out_.load({keys_, affine(from + min(i, high - 1))});
      };
      const Value left = out_.load(next_left), right = middle + (next - left);
      const Value left_key = key_at(left), right_key = key_at(right);
      const Value takes_right = (left == middle) | ((right < high) & precedes(right_key, left_key));
      put(to + next, select(takes_right, right_key, left_key),
          position_at(from + select(takes_right, right, left)));
      out_.store(next_left, select(takes_right, left, left + 1));
    });
  }

  Builder& out_;
  Value length_, keys_, positions_;
};

void lower_argsort(Lowering& at) {
  Builder& out = at.out();
  const Spec& keys = at.operand(0);
  const Value result = at.result_buffer();
  MergeSort sorter(out, keys, at.result().dtype);
  Shape rows = keys.shape;
  rows.back() = 1;
  at.for_each(LoopKind::parallel, rows, [&](const Position& row) {
    const Affine first = flat_index(row, keys.shape);
    const Value start = out.value_of(first * 2);
    out.loop(LoopKind::parallel, keys.shape.back(), [&](Value i) {
      Position position = row;
      position.back() = affine(i);
      sorter.put(start + i, at.read(0, position), convert(i, at.result().dtype));
    });
    const Value sorted = sorter.sort(start);
    out.loop(LoopKind::parallel, keys.shape.back(), [&](Value i) {
      out.store({result, first + affine(i)}, sorter.position_at(sorted + i));
    });
  });
}

// How many of `count` sorted keys go before `key`. With `wins_ties`, equal ones do too.
Value rank_among(const Address& first, Value count, Value key, Value wins_ties, Value steps) {
  Builder& out = *key.builder;
  const Address rank{out.allocate(i64, 1)};
  out.store(rank, out.size(0));
  out.loop(LoopKind::serial, out.size(0), steps, 1, [&](Value step) {
    const Value further = out.load(rank) + (step.like(1) << (steps - 1 - step));
    out.branch(further <= count, [&] {
      const Value other = out.load({first.buffer, first.index + affine(further) + Affine{-1}});
      out.branch(select(wins_ties, !precedes(key, other), precedes(other, key)),
                 [&] { out.store(rank, further); });
    });
  });
  return out.load(rank);
}

// The same passes, in which each key finds its own place by searching the other run of its pair.
void lower_argsort_in_parallel(Lowering& at) {
  Builder& out = at.out();
  const Shape& shape = at.operand(0).shape;
  const Dim count = shape.count();
  const Value length = out.size(shape.back()), result = at.result_buffer();
  const Value keys = out.allocate(at.operand(0).dtype, 2 * count, Space::workspace);
  const Value positions = out.allocate(at.result().dtype, 2 * count, Space::workspace);
  at.for_each(LoopKind::parallel, shape, [&](const Position& position) {
    out.store({keys, flat_index(position, shape)}, at.read(0, position));
    out.store({positions, flat_index(position, shape)},
              convert(out.value_of(position.back()), at.result().dtype));
  });

  Value passes = out.size(0);
  for (int bit = 0; bit < 48; ++bit)
    passes = passes + convert(length > (std::int64_t{1} << bit), i64);
  out.loop(LoopKind::serial, out.size(0), passes, 1, [&](Value pass) {
    at.for_each(LoopKind::parallel, shape, [&](Position position) {
      const Value i = out.value_of(std::exchange(position.back(), {})), width = i.like(1) << pass;
      const Affine from = flat_index(position, shape) + affine(pass & 1) * count;
      const Affine to = flat_index(position, shape) + affine((pass + 1) & 1) * count;
      const Value own_run = i & -width, other_run = own_run ^ width;
      const Value key = out.load({keys, from + affine(i)});
      const Value rank =
          rank_among({keys, from + affine(other_run)}, min(width, length - other_run), key,
                     other_run < own_run, pass + 1);
      const Affine place = to + affine(min(own_run, other_run) + (i - own_run) + rank);
      out.store({keys, place}, key);
      out.store({positions, place}, out.load({positions, from + affine(i)}));
    });
  });

  out.loop(LoopKind::parallel, count, [&](Value i) {
    out.store({result, affine(i)}, out.load({positions, affine(passes & 1) * count + affine(i)}));
  });
}

// Along the last axis. Its one param is the result's dtype.
const Primitive argsort_p{
    .name = "argsort",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {{static_cast<DType>(params.ints[0]), in[0]->shape}};
    },
    .batch = [](const Batching& op) { return batch_along_axes(op, 0); },
    .lowering = {.kernel = lower_argsort, .gpu_kernel = lower_argsort_in_parallel},
};

}  // namespace
}  // namespace detail

Array argsort(Operand x, std::int64_t axis) {
  const detail::CallSite site(x.location);
  const Spec& spec = detail::spec_of(x.array);
  const DType dtype = detail::position_dtype(spec.shape[detail::resolve_axis("sort", axis, spec)]);
  const Array order =
      bind_one(detail::argsort_p, {moveaxis(x, axis, -1)}, {{static_cast<std::int64_t>(dtype)}});
  return moveaxis(order, -1, axis);
}

Array sort(Operand x, std::int64_t axis) {
  return take_along_axis(x, argsort(x, axis), axis, {.mode = OutOfRange::clip});
}

}  // namespace cotan
