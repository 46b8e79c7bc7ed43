#include "ops/windows.hpp"

#include "ops/selection.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using loops::Value;

Selection whole(const Shape& shape) {
  Selection selection;
  for (const Dim size : shape)
    selection.axes.push_back({Selection::Axis::Kind::window, 0, 1, size});
  return selection;
}

// The params of both primitives are the slides, and then the first axis. A fold's have the sizes of
// its result's spatial axes too.
struct Windowing {
  explicit Windowing(const Params& params)
      : slides(slides_of(params)), steps(steps_of(params)), first(params.ints.back()) {}

  [[nodiscard]] Shape with_spatial(const Shape& shape, std::size_t replaced,
                                   const Shape& sizes) const {
    return joined({part_of(shape, 0, first), sizes,
                   part_of(shape, first + replaced, shape.size() - first - replaced)});
  }

  Slides slides;
  Shape steps;
  std::size_t first;
};

Array batch_windowing(const Batching& op) {
  Params params = op.params;
  ++params.ints.back();
  return bind_one(op.primitive, op.operands, params);
}

Position window_source(const Lowering& at, const Position& position) {
  const auto [slides, steps, first] = Windowing(at.params());
  Position source = position;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    source[first + i] = position[first + i] * slides[i].stride +
                        position[first + slides.size() + i] * slides[i].dilation;
    source.erase(first + slides.size());
  }
  return source;
}

// Each place sums over the windows that cover it, so no two threads write to one element. The
// axes after the spatial ones go innermost for a CPU's vectors, and outside for a GPU's threads.
template <bool IsForGpu>
void lower_fold(Lowering& at) {
  const Windowing form(at.params());
  const std::size_t count = form.slides.size(), spatial_end = form.first + count;
  const Shape& shape = at.result().shape;
  const std::size_t outer = IsForGpu ? shape.size() : spatial_end;
  const Shape rest = part_of(shape, outer, shape.size() - outer);
  loops::Builder& out = at.out();
  const Value buffer = at.result_buffer();
  const auto each_element = [&](const Position& place, const auto& action) {
    at.for_each(loops::LoopKind::parallel, rest, [&](const Position& within) {
      Position target = place;
      target.append(within);
      action(loops::Address{buffer, flat_index(target, shape)}, within);
    });
  };

  at.for_each(loops::LoopKind::parallel, part_of(shape, 0, outer), [&](const Position& place) {
    each_element(
        place, [&](const loops::Address& sum, const Position&) { out.store(sum, buffer.like(0)); });
    const Shape window = part_of(at.operand(0).shape, spatial_end, count);
    at.for_each(loops::LoopKind::serial, window, [&](const Position& in_window) {
      Position source = place;
      Value is_covered = out.constant(true, bool_);
      for (std::size_t i = 0; i < count; ++i) {
        const Slide& slide = form.slides[i];
        const Value start = out.value_of(place[form.first + i] + in_window[i] * -slide.dilation);
        const Value step = start / slide.stride;
        is_covered = is_covered & (start >= 0) & (step * slide.stride == start) &
                     (step < out.size(form.steps[i]));
        source[form.first + i] = affine(step);
      }
      for (std::size_t i = 0; i < count; ++i) source.insert(spatial_end + i, in_window[i]);
      out.branch(is_covered, [&] {
        each_element(place, [&](const loops::Address& sum, const Position& within) {
          Position element = source;
          element.append(within);
          out.store(sum, out.load(sum) + at.read(0, element));
        });
      });
    });
  });
}

const Primitive fold_p{
    .name = "fold",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      const Windowing form(params);
      const std::size_t count = form.slides.size();
      return {{in[0]->dtype,
               form.with_spatial(in[0]->shape, 2 * count, part_of(params.dims, 2 * count, count))}};
    },
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          const Windowing form(op.params);
          op.add(0, windows(op.cotangent(), form.first, form.slides, form.steps));
        },
    .batch = batch_windowing,
    .lowering = {.kernel = lower_fold<false>, .gpu_kernel = lower_fold<true>},
};

const Primitive windows_p{
    .name = "windows",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      const Windowing form(params);
      Shape sizes = form.steps;
      for (const Slide& slide : form.slides) sizes.push_back(slide.window);
      return {{in[0]->dtype, form.with_spatial(in[0]->shape, form.slides.size(), sizes)}};
    },
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          const Windowing form(op.params);
          Params params = op.params;
          params.dims.append(part_of(op.spec(0).shape, form.first, form.slides.size()));
          op.add(0, bind_one(fold_p, {op.cotangent()}, params));
        },
    .batch = batch_windowing,
    .lowering = {.view = window_source},
};

const Savable windows_primitives{&fold_p, &windows_p};

}  // namespace

Dim floor_divided(Dim size, std::int64_t divisor) {
  if (size.is_constant()) return size.value() / divisor - (size.value() % divisor < 0 ? 1 : 0);
  Dim constant = 0;
  for (const Monomial& term : polynomial_of(size))
    if (term.factors.empty()) constant = term.coefficient;
  const std::optional<Dim> quotient = exact_quotient(size - constant, divisor);
  if (!quotient)
    fail("a stride of {} needs a division of {}. Write that size as a multiple of the stride",
         divisor, size);
  return *quotient + floor_divided(constant, divisor);
}

Dim Slide::steps(Dim size) const {
  const Dim count = floor_divided(size + before + after - span(), stride) + 1;
  return known_at_most(count, 0) ? Dim(0) : count;
}

Params encode_slides(const Slides& slides, const Shape& steps) {
  Params params{.dims = steps};
  for (const Slide& slide : slides) {
    params.ints.append(Ints{slide.stride, slide.dilation, slide.before, slide.after});
    params.dims.push_back(slide.window);
  }
  return params;
}

Slides slides_of(const Params& params) {
  Slides slides(params.ints.size() / 4);
  for (std::size_t i = 0; i < slides.size(); ++i)
    slides[i] = {params.dims[slides.size() + i], params.ints[4 * i], params.ints[4 * i + 1],
                 params.ints[4 * i + 2], params.ints[4 * i + 3]};
  return slides;
}

Shape steps_of(const Params& params) { return part_of(params.dims, 0, params.ints.size() / 4); }

Shape part_of(const Shape& shape, std::size_t first, std::size_t count) {
  Shape part;
  part.append(std::span(shape).subspan(first, count));
  return part;
}

Shape joined(std::initializer_list<Shape> parts) {
  Shape all;
  for (const Shape& part : parts) all.append(part);
  return all;
}

Array cropped(Array x, std::size_t first, Slides& slides) {
  for (std::size_t i = 0; i < slides.size(); ++i) {
    Slide& slide = slides[i];
    const Dim size = shape_of(x)[first + i], total = size + slide.before + slide.after;
    const std::int64_t start = std::max<std::int64_t>(-slide.before, 0);
    const Dim kept = size - start + std::min<std::int64_t>(slide.after, 0);
    if (known_at_most(kept, 0)) {  // only padding is left
      x = slice_along(x, first + i, 0, 0);
      slide.before = 0;
      slide.after = std::max<std::int64_t>(total, 0);
      continue;
    }
    x = slice_along(x, first + i, start, kept);
    slide.before += start;
    slide.after = std::max<std::int64_t>(slide.after, 0);
  }
  return x;
}

Array padded(const Array& x, std::size_t first, const Slides& slides, Scalar fill) {
  Shape shape = shape_of(x);
  Selection inside = whole(shape);
  for (std::size_t i = 0; i < slides.size(); ++i) {
    shape[first + i] += slides[i].before + slides[i].after;
    inside.axes[first + i].start = slides[i].before;
  }
  if (shape == shape_of(x)) return x;
  return update_selection(broadcast_to(constant_like(fill, x), shape), inside, {}, Combine::set, x);
}

Array spread_out(const Array& x, std::size_t first, const Ints& factors) {
  Shape shape = shape_of(x);
  Selection places = whole(shape);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (shape[first + i] != 0) shape[first + i] = (shape[first + i] - 1) * factors[i] + 1;
    places.axes[first + i].step = factors[i];
  }
  if (shape == shape_of(x)) return x;
  return update_selection(zeros_of({spec_of(x).dtype, shape}), places, {}, Combine::set, x);
}

Array windows(const Array& x, std::size_t first, const Slides& slides, const Shape& steps) {
  Params params = encode_slides(slides, steps);
  params.ints.push_back(static_cast<std::int64_t>(first));
  return bind_one(windows_p, {x}, params);
}

}  // namespace cotan::detail
