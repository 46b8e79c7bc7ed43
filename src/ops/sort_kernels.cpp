// Elements become unsigned keys that rise in the order wanted, so no sort knows of dtypes, NaN or
// direction. The CPU then calls `sort_rows`, and a GPU merges.
#include "ops/sort_kernels.hpp"

#include "core/sort_rows.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

class Keys {
 public:
  explicit Keys(Lowering& at)
      : dtype(itemsize(at.operand(0).dtype) == 8 ? u64 : u32),
        element_(at.operand(0).dtype),
        sign_(at.out().constant(std::uint64_t{1} << (8 * itemsize(element_) - 1), dtype)),
        ones_(at.out().constant(highest(dtype), dtype)),
        descends_(at.params().ints[0] != 0) {}

  /// Both zeros get one key, and so does every NaN.
  [[nodiscard]] Value of(Value x) const {
    if (!is_floating(element_))
      return directed(is_signed_integer(element_) ? convert(x, dtype) + sign_ : convert(x, dtype));
    const Value bits = bitcast(x, dtype);
    return directed(select(is_nan(x), ones_, select(x < 0, bits ^ ones_, bits | sign_)));
  }

  [[nodiscard]] Value element(Value key) const {
    const Value rising = directed(key);
    if (!is_floating(element_))
      return convert(is_signed_integer(element_) ? rising - sign_ : rising, element_);
    return bitcast(rising ^ select(rising < sign_, ones_, sign_), element_);
  }

  DType dtype;

 private:
  [[nodiscard]] Value directed(Value key) const { return descends_ ? key ^ ones_ : key; }

  DType element_;
  Value sign_, ones_;
  bool descends_;
};

Shape rows_of(Shape shape) {
  shape.back() = 1;
  return shape;
}

Position in_row(Position position, Value i) {
  position.back() = affine(i);
  return position;
}

// The CPU.

// `items` is a buffer that the kernel has allocated.
void call_sort_rows(Lowering& at, SortItem item, Value items) {
  const auto run = [](CallFrame& /*frame*/, const Bits* in) {
    sort_rows({static_cast<SortItem>(in[0]), unpack<void*>(in[1]), unpack<void*>(in[2]),
               unpack<std::int64_t>(in[3]), unpack<std::int64_t>(in[4]),
               unpack<std::int64_t>(in[5])});
    return Bits{0};
  };
  Builder& out = at.out();
  const Shape& shape = at.operand(0).shape;
  const Value scratch = out.allocate(items.dtype(), items.instr().size(), Space::workspace);
  out.call(
      {"sort_rows", run}, i64,
      Values{out.size(static_cast<int>(item)), items, scratch, out.size(rows_of(shape).count()),
             out.size(shape.back()), out.size(at.result().shape.back())});
}

// Keys give back only +0, so this copies each row's zeros over those, in their order.
void restore_zeros(Lowering& at, const Keys& keys) {
  Builder& out = at.out();
  const Spec& spec = at.operand(0);
  const Value zero = keys.of(out.constant(0, spec.dtype));
  at.for_each(LoopKind::serial, rows_of(spec.shape), [&](const Position& row) {
    const Address next{out.allocate(i64, 1)};
    out.store(next, out.size(0));
    out.loop(LoopKind::parallel, spec.shape.back(), [&](Value i) {
      out.accumulate(Reduction::sum, next,
                     convert(keys.of(at.read(0, in_row(row, i))) < zero, i64));
    });
    out.loop(LoopKind::serial, spec.shape.back(), [&](Value i) {
      const Value x = at.read(0, in_row(row, i));
      out.branch(x == 0, [&] {
        const Value place = out.load(next);
        at.write(in_row(row, place), x);
        out.store(next, place + 1);
      });
    });
  });
}

void sort_on_cpu(Lowering& at) {
  Builder& out = at.out();
  const Spec& spec = at.operand(0);
  const Keys keys(at);
  const Value result = at.result_buffer();
  const Value items = out.allocate(keys.dtype, spec.shape.count(), Space::workspace);
  const Address negative_zeros{out.allocate(keys.dtype, 1)};  // not 0 if there are any
  out.store(negative_zeros, out.constant(0, keys.dtype));
  at.for_each(LoopKind::parallel, spec.shape, [&](const Position& position) {
    const Value x = at.read(0, position);
    out.store({items, flat_index(position, spec.shape)}, keys.of(x));
    if (is_floating(spec.dtype))
      out.accumulate(Reduction::max, negative_zeros, select(x == 0, bitcast(x, keys.dtype), 0));
  });
  call_sort_rows(at, keys.dtype == u32 ? SortItem::key32 : SortItem::key64, items);
  out.loop(LoopKind::parallel, spec.shape.count(), [&](Value i) {
    out.store({result, affine(i)}, keys.element(out.load({items, affine(i)})));
  });
  if (is_floating(spec.dtype))
    out.branch(out.load(negative_zeros) != 0, [&] { restore_zeros(at, keys); });
}

void argsort_on_cpu(Lowering& at) {
  Builder& out = at.out();
  const Shape& shape = at.operand(0).shape;
  const Spec& positions = at.result();
  const Keys keys(at);
  const bool packs =
      keys.dtype == u32 && (positions.dtype == i32 || known_at_most(shape.back(), UINT32_MAX));
  const Value result = at.result_buffer();
  const Value items = out.allocate(u64, shape.count() * (packs ? 1 : 2), Space::workspace);
  const auto word = [&](const Position& position, int which) -> Address {
    const Affine item = flat_index(position, shape);
    return {items, packs ? item : item * 2 + Affine{which}};
  };

  at.for_each(LoopKind::parallel, shape, [&](const Position& position) {
    const Value key = convert(keys.of(at.read(0, position)), u64);
    const Value i = convert(out.value_of(position.back()), u64);
    out.store(word(position, 0), packs ? key << 32 | i : key);
    if (!packs) out.store(word(position, 1), i);
  });
  call_sort_rows(at, packs ? SortItem::key32_above_position : SortItem::key64_then_position, items);
  at.for_each(LoopKind::parallel, positions.shape, [&](const Position& position) {
    const Value i = out.load(word(position, 1));
    out.store({result, flat_index(position, positions.shape)},
              convert(packs ? i & UINT32_MAX : i, positions.dtype));
  });
}

// A GPU.

// How many of `count` sorted keys go before `key`. With `wins_ties`, equal ones do too.
Value rank_among(const Address& first, Value count, Value key, Value wins_ties, Value steps) {
  Builder& out = *key.builder;
  const Address rank{out.allocate(i64, 1)};
  out.store(rank, out.size(0));
  out.loop(LoopKind::serial, out.size(0), steps, 1, [&](Value step) {
    const Value further = out.load(rank) + (step.like(1) << (steps - 1 - step));
    out.branch(further <= count, [&] {
      const Value other = out.load({first.buffer, first.index + affine(further) + Affine{-1}});
      out.branch(select(wins_ties, other <= key, other < key), [&] { out.store(rank, further); });
    });
  });
  return out.load(rank);
}

// A merge sort in which each key finds its own place, by searching the other run of its pair. A
// pass reads one half of each buffer and writes the other. Gives the start of the sorted positions.
Address merge_in_parallel(Lowering& at) {
  Builder& out = at.out();
  const Shape& shape = at.operand(0).shape;
  const Dim count = shape.count();
  const Keys order(at);
  const DType narrowest = known_at_most(shape.back(), INT32_MAX) ? i32 : i64;
  const Value length = out.size(shape.back());
  const Value keys = out.allocate(order.dtype, 2 * count, Space::workspace);
  const Value positions = out.allocate(narrowest, 2 * count, Space::workspace);
  at.for_each(LoopKind::parallel, shape, [&](const Position& position) {
    out.store({keys, flat_index(position, shape)}, order.of(at.read(0, position)));
    out.store({positions, flat_index(position, shape)},
              convert(out.value_of(position.back()), narrowest));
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
  return {positions, affine(passes & 1) * count};
}

void sort_on_gpu(Lowering& at, bool gives_positions) {
  const Address sorted = merge_in_parallel(at);
  at.for_each(LoopKind::parallel, at.result().shape, [&](const Position& position) {
    const Value i =
        at.out().load({sorted.buffer, sorted.index + flat_index(position, at.operand(0).shape)});
    at.write(position, gives_positions ? convert(i, at.result().dtype)
                                       : at.read(0, in_row(position, convert(i, i64))));
  });
}

}  // namespace

LoweringRule sort_rule() {
  // Its operand is read more than once.
  return {.needs_dense_operand = [](const Shape&, const Shape&) { return true; },
          .kernel = sort_on_cpu,
          .gpu_kernel = [](Lowering& at) { sort_on_gpu(at, false); }};
}

LoweringRule argsort_rule() {
  return {.kernel = argsort_on_cpu, .gpu_kernel = [](Lowering& at) { sort_on_gpu(at, true); }};
}

}  // namespace cotan::detail
