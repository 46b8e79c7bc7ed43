// A selection is taken in two steps: a strided box, and then whole rows of that by index.
#include "export/stablehlo/indexing.hpp"

namespace cotan::detail::hlo {
namespace {

using Kind = Selection::Axis::Kind;

class Box {
 public:
  Box(Writer& out, const Selection& selection, const Shape& shape) : out_(out) {
    for (const std::int64_t i : first_axes(shape.size())) {
      Selection::Axis axis = selection.axes[i];
      if (axis.kind == Kind::indexed) axis = {Kind::window, 0, 1, shape[i]};
      const std::int64_t count = axis.kind == Kind::point ? 1 : axis.count.value();
      const std::int64_t step = count == 1 ? 1 : axis.step.value(), reach = (count - 1) * step;
      if (step < 0) reversed_.push_back(i);
      starts_.push_back(axis.start.value() + std::min<std::int64_t>(reach, 0));
      limits_.push_back(starts_.back() + std::abs(reach) + 1);
      steps_.push_back(std::abs(step));
    }
  }

  Tensor read(const Tensor& x) { return turned(out_.slice(x, starts_, limits_, steps_)); }

  Tensor write(const Tensor& x, const Tensor& contents) {
    const Tensor part = turned(contents);
    if (part.shape == x.shape) return part;
    if (steps_ == Ints(steps_.size(), 1)) {
      Tensors operands{x, part};
      for (const std::int64_t start : starts_) operands.push_back(out_.constant(start, i64));
      return out_.op("dynamic_update_slice", operands, x.spec());
    }
    const Tensor is_inside = spread(out_.constant(true, bool_, part.shape), x.shape);
    return out_.select(is_inside, spread(part, x.shape), x);
  }

 private:
  Tensor turned(const Tensor& x) {
    return reversed_.empty()
               ? x
               : out_.op("reverse", {x}, x.spec(), "dimensions = " + int_array(reversed_));
  }

  Tensor spread(const Tensor& part, const Shape& shape) {
    Ints after, between;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      after.push_back(shape[i].value() - limits_[i]);
      between.push_back(steps_[i] - 1);
    }
    return out_.op(
        "pad", {part, out_.constant(0, part.dtype)}, {part.dtype, shape},
        fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                    int_array(starts_), int_array(after), int_array(between)));
  }

  Writer& out_;
  Ints starts_, limits_, steps_, reversed_;
};

// Which axes a gather or a scatter indexes, and where the others go.
struct Rows {
  Ints indexed, dropped;  // axes of the array
  Ints windows;           // axes of what is selected
  std::size_t index_rank;

  Rows(const Selection& selection, std::size_t rank) : index_rank(rank) {
    for (const std::int64_t axis : first_axes(selection.axes.size())) {
      const Kind kind = selection.axes[axis].kind;
      const std::size_t next = windows.size();
      if (kind == Kind::indexed) indexed.push_back(axis);
      if (kind == Kind::window)
        windows.push_back(
            static_cast<std::int64_t>(next < selection.index_axis ? next : next + rank));
      else
        dropped.push_back(axis);
    }
  }

  Tensor gather(Writer& out, const Tensor& x, const Tensor& places, const Shape& selected) const {
    Ints sizes = ints_of(x.shape);
    for (const std::int64_t axis : dropped) sizes[axis] = 1;
    return out.op("gather", {x, places}, {x.dtype, selected},
                  fmt::format("dimension_numbers = #stablehlo.gather<offset_dims = [{}], "
                              "collapsed_slice_dims = [{}], start_index_map = [{}], "
                              "index_vector_dim = {}>, slice_sizes = {}",
                              listed(windows), listed(dropped), listed(indexed), index_rank,
                              int_array(sizes)));
  }

  // It passes over a place that is out of range.
  Tensor scatter(Writer& out, Combine how, const Tensor& x, const Tensor& places,
                 const Tensor& values) const {
    const Spec result = x.spec(), scalars[] = {{x.dtype}, {x.dtype}};
    return out.op_with_regions(
        "scatter", {x, places, values}, {&result, 1},
        fmt::format("scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{}], "
                    "inserted_window_dims = [{}], scatter_dims_to_operand_dims = [{}], "
                    "index_vector_dim = {}>",
                    listed(windows), listed(dropped), listed(indexed), index_rank),
        {how == Combine::set ? out.region(scalars, [](const Tensors& in) { return Tensors{in[1]}; })
                             : out.combiner(reduction_of(how), x.dtype)})[0];
  }
};

// The indices side by side, along a new last axis.
Tensor places_of(Writer& out, const Tensors& indices) {
  const Shape common = common_shape(indices);
  Shape column = common;
  column.push_back(1);
  Tensors columns;
  for (const Tensor& index : indices)
    columns.push_back(out.reshape(out.broadcast(index, common), column));
  return columns.size() == 1 ? columns[0] : out.concatenate(columns, common.size());
}

// A scatter's writes come in any order, so all but the last at each place are put out of range.
Tensor without_repeats(Writer& out, const Rows& rows, const Shape& shape, const Tensor& places,
                       const Shape& common) {
  Selection only_indexed;
  Shape sizes;
  for (const std::int64_t axis : rows.indexed) {
    only_indexed.axes.push_back({Kind::indexed});
    sizes.push_back(shape[axis]);
  }
  const Rows table(only_indexed, common.size());
  const Tensor turns = out.reshape(out.iota(i64, {common.count()}, 0), common);
  const Tensor last = table.scatter(out, Combine::max, out.constant(0, i64, sizes), places, turns);
  const Tensor wins = out.compare(table.gather(out, last, places, common), "EQ", turns);
  return out.map("select", {out.broadcast(wins, places.shape, 0), places, out.like(-1, places)});
}

}  // namespace

Shape common_shape(const Tensors& indices) {
  Shape common;
  for (const Tensor& index : indices) common = *try_broadcast(common, index.shape);
  return common;
}

Tensor write_read(Writer& out, const Selection& selection, const Tensor& x,
                  const Tensors& indices) {
  const Shape common = common_shape(indices), selected = selection.shape(common);
  const Tensor box = Box(out, selection, x.shape).read(x);
  if (indices.empty()) return out.reshape(box, selected);
  const Tensor places = places_of(out, indices);
  const Tensor read = Rows(selection, common.size()).gather(out, box, places, selected);
  if (!selection.may_skip) return read;
  const Tensor is_wanted = out.reduce(
      loops::Reduction::min, out.compare(places, "GE", out.like(0, places)), {std::ssize(common)});
  return out.map("select", {out.broadcast(is_wanted, selected, selection.index_axis), read,
                            out.like(0, read)});
}

Tensor write_update(Writer& out, const Selection& selection, Combine how, const Tensor& x,
                    const Tensor& values, const Tensors& indices) {
  const Shape common = common_shape(indices);
  const Tensor given = out.broadcast(values, selection.shape(common));
  Box box(out, selection, x.shape);
  const Tensor old = box.read(x);
  if (indices.empty()) {
    const Tensor fitted = out.reshape(given, old.shape);
    return box.write(x, how == Combine::set ? fitted : out.combine(reduction_of(how), old, fitted));
  }
  const Rows rows(selection, common.size());
  Tensor places = places_of(out, indices);
  if (how == Combine::set && common.count() != 1)
    places = without_repeats(out, rows, x.shape, places, common);
  return box.write(x, rows.scatter(out, how, old, places, given));
}

}  // namespace cotan::detail::hlo
