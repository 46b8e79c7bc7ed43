#include "transforms/sparsity/elements.hpp"

#include "graph/placement.hpp"

namespace cotan::detail::sparsity {
namespace {

template <class Combine>
Elements zipped(const Elements& a, const Elements& b, Combine combine) {
  if (a.is_uniform() && b.is_uniform()) return combine(a[0], b[0]);
  std::vector<SetId> each(a.is_uniform() ? b.held() : a.held());
  for (std::size_t i = 0; i < each.size(); ++i) each[i] = combine(a[i], b[i]);
  return Elements(std::move(each));
}

}  // namespace

Elements::Elements(std::vector<SetId> each) {
  if (std::ranges::adjacent_find(each, std::not_equal_to()) != each.end())
    each_ = std::make_shared<std::vector<SetId>>(std::move(each));
  else if (!each.empty())
    all_ = each[0];
}

std::span<SetId> Elements::writable(std::size_t count) {
  if (is_uniform())
    each_ = std::make_shared<std::vector<SetId>>(count, all_);
  else if (each_.use_count() > 1)
    each_ = std::make_shared<std::vector<SetId>>(*each_);
  return *each_;
}

Fact constant_fact(const Array& array) {
  if (spec_of(array).dtype == tape_dtype) return {};
  const Array constant = on_host(array);
  std::vector<SetId> each;
  for (const double value : constant.to_vector<double>())
    each.push_back(value == 0 ? zero : independent);
  return {Elements(std::move(each)), constant};
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis].value())
    strides[axis] = shape[axis] == 1 ? 0 : stride;
  return strides;
}

std::vector<std::int64_t> offsets_of(const Shape& shape, std::int64_t start, const Ints& strides) {
  Sets::require_room(count_of(shape));
  std::vector<std::int64_t> offsets(count_of(shape), start);
  std::size_t block = 1;
  for (std::size_t axis = shape.size(); axis-- > 0 && !offsets.empty();) {
    const std::size_t end = block * shape[axis].value();
    const std::int64_t stride = strides[axis];
    for (std::size_t i = block; i < end; ++i) offsets[i] = offsets[i - block] + stride;
    block = end;
  }
  return offsets;
}

std::vector<std::int64_t> broadcast_offsets(const Shape& from, const Shape& to) {
  Ints strides(to.size() - from.size());
  strides.append(strides_of(from));
  return offsets_of(to, 0, strides);
}

Elements picked(const Elements& x, std::span<const std::int64_t> offsets) {
  std::vector<SetId> each(offsets.size());
  for (std::size_t i = 0; i < each.size(); ++i) each[i] = offsets[i] < 0 ? zero : x[offsets[i]];
  return Elements(std::move(each));
}

Elements broadcast(const Elements& x, const Shape& from, const Shape& to) {
  return x.is_uniform() || from.count() == to.count() ? x : picked(x, broadcast_offsets(from, to));
}

Elements reduced(Sets& sets, const Elements& x, const Shape& shape, const Ints& axes) {
  if (x.is_uniform() || axes.empty()) return x;
  Shape kept = shape;
  for (const std::int64_t axis : axes) kept[axis] = 1;
  std::vector<SetId> each(count_of(kept), zero);
  std::size_t next = 0;
  for (const std::int64_t target : broadcast_offsets(kept, shape))
    each[target] = sets.unite(each[target], x[next++]);
  return Elements(std::move(each));
}

SetId total(Sets& sets, const Elements& x) {
  SetId all = zero;
  for (std::size_t i = 0; i < x.held(); ++i) all = sets.unite(all, x[i]);
  return all;
}

Elements united(Sets& sets, const Elements& a, const Elements& b) {
  if (a.is(zero) || a.is_copy_of(b)) return b;
  if (b.is(zero)) return a;
  return zipped(a, b, [&](SetId p, SetId q) { return sets.unite(p, q); });
}

Elements multiplied(Sets& sets, const Elements& a, const Elements& b) {
  if (a.is(independent)) return b;
  if (b.is(independent)) return a;
  return zipped(a, b, [&](SetId p, SetId q) { return sets.multiply(p, q); });
}

bool are_equal(Sets& sets, const Elements& a, const Elements& b) {
  for (std::size_t i = 0; i < std::max(a.held(), b.held()); ++i)
    if (!sets.are_equal(a[i], b[i])) return false;
  return true;
}

}  // namespace cotan::detail::sparsity
