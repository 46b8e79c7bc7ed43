// The public functions of convolution and pooling: their checks, layouts and rules for padding.
#include "ops/convolution.hpp"
#include "ops/named_sizes.hpp"

#include <cotan/convolution.hpp>

#include <algorithm>
#include <ranges>

namespace cotan {
namespace {

using namespace detail;
using In = const Array&;

// Sums and products of such numbers stay far from overflow.
constexpr std::int64_t largest_setting = 1 << 24;

// The options of one call, checked against its number of spatial axes.
class Settings {
 public:
  Settings(std::string_view op, In x) : op_(op), rank_(x.ndim() - 2) {
    if (rank_ < 1 || rank_ > 3)
      fail("{} needs a batch axis, a channel axis and 1 to 3 spatial axes, not {}", op, spec_of(x));
  }

  [[nodiscard]] std::size_t rank() const { return rank_; }

  [[nodiscard]] Ints positive(std::string_view name, const PerAxis& given) const {
    Ints values;
    for (const std::int64_t value : for_each_axis(name, given.values))
      values.push_back(in_range(name, value, 1));
    return values;
  }

  /// `same` and `valid` give the padding of one axis under those rules.
  void pad(Slides& slides, const Padding& padding, FunctionRef<Padding::Sides(std::size_t)> same,
           FunctionRef<Padding::Sides(std::size_t)> valid) const {
    if (padding.name && padding.name != "SAME" && padding.name != "VALID")
      fail(R"({} takes a padding of "SAME", "VALID" or numbers, not "{}")", op_, *padding.name);
    for (std::size_t i = 0; i < rank(); ++i) {
      const auto [before, after] = !padding.name ? for_each_axis("padding", padding.sides)[i]
                                   : padding.name == "SAME" ? same(i)
                                                            : valid(i);
      slides[i].before = in_range("padding", before, -largest_setting);
      slides[i].after = in_range("padding", after, -largest_setting);
    }
  }

  /// "SAME" gives a result for each stride, and puts the odd element after.
  void pad(Slides& slides, const Padding& padding, const Shape& sizes) const {
    const auto same = [&](std::size_t i) {
      const Slide& slide = slides[i];
      const Dim steps = floor_divided(sizes[i] + slide.stride - 1, slide.stride);
      const auto total =
          std::max<std::int64_t>((steps - 1) * slide.stride + slide.span() - sizes[i], 0);
      return Padding::Sides(total / 2, total - total / 2);
    };
    pad(slides, padding, same, [](std::size_t) { return Padding::Sides(0); });
    for (std::size_t i = 0; i < rank(); ++i)
      assume_at_least(sizes[i] + slides[i].before + slides[i].after, slides[i].span(),
                      [&] { return fmt::format("the window of {}", op_); });
  }

  /// The axes that `layout` names by the letters of `order`, in that order.
  [[nodiscard]] Ints axes_in(std::string_view layout, std::string_view order) const {
    if (order.size() != rank() + 2 || !std::ranges::is_permutation(layout, order) ||
        std::ranges::any_of(order, [&](char c) { return std::ranges::count(order, c) > 1; }))
      fail(R"({} needs a layout of {} different letters with "{}" and "{}" among them, and the )"
           R"(same spatial ones as the others, not "{}")",
           op_, rank() + 2, order.front(), order.back(), layout);
    Ints axes;
    for (const char letter : order) axes.push_back(static_cast<std::int64_t>(layout.find(letter)));
    return axes;
  }

  [[nodiscard]] std::string usual_letters() const { return std::string("DHW").substr(3 - rank()); }

 private:
  template <class T>
  [[nodiscard]] std::vector<T> for_each_axis(std::string_view name,
                                             const std::vector<T>& values) const {
    if (values.size() == 1) return std::vector<T>(rank(), values[0]);
    if (values.size() != rank())
      fail("{} has {} spatial axes, and {} entries for its {}", op_, rank(), values.size(), name);
    return values;
  }

  [[nodiscard]] std::int64_t in_range(std::string_view name, std::int64_t value,
                                      std::int64_t least) const {
    if (value < least || value > largest_setting)
      fail("{} needs its {} to be from {} to {}, not {}", op_, name, least, largest_setting, value);
    return value;
  }

  std::string_view op_;
  int rank_;
};

std::string without(std::string letters, char first, char second) {
  std::erase_if(letters, [&](char letter) { return letter == first || letter == second; });
  return letters;
}

Ints inverse(const Ints& order) {
  Ints back(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<std::int64_t>(i);
  return back;
}

// `x` with its axes in this order, and the last cut into groups, whose axis goes to `place`. It is
// one transpose, so that the expansion of a convolution can undo it.
Array in_groups(In x, Ints order, Dim groups, Dim each, std::size_t place) {
  const std::int64_t cut = order.back();
  Shape shape = shape_of(x);
  shape[cut] = each;
  shape.insert(cut, groups);
  for (std::int64_t& axis : order) axis += axis >= cut ? 1 : 0;
  order.insert(place, cut);
  return transpose(reshape(x, shape), Axes(order));
}

// The operands of a convolution, in the primitives' layout.
class Convolution {
 public:
  Convolution(std::string_view op, Array given_x, Array given_kernel, const std::string& layout,
              std::int64_t groups, bool reverses)
      : settings(op, given_x) {
    const std::string operands =
        fmt::format("{} and a kernel {}", spec_of(given_x), spec_of(given_kernel));
    if (given_kernel.ndim() != given_x.ndim()) fail("{} needs equal ranks, not {}", op, operands);
    if (groups < 1) fail("{} needs at least 1 group, not {}", op, groups);
    Array both[] = {std::move(given_x), std::move(given_kernel)};
    promote(op, Domain::numbers, both);
    std::vector<std::string> parts;
    for (const auto part : std::views::split(layout, ','))
      parts.emplace_back(part.begin(), part.end());
    if (parts.size() != 3)
      fail(R"({} needs a layout of three parts, such as "NHWC,HWIO,NHWC", not "{}")", op, layout);
    const std::string spatial = without(parts[1], 'I', 'O');
    const Ints kernel_order = settings.axes_in(parts[1], spatial + "IO"),
               x_order = settings.axes_in(parts[0], 'N' + spatial + 'C');
    result_order_ = inverse(settings.axes_in(parts[2], 'N' + spatial + 'C'));

    for (std::size_t i = 0; i < settings.rank(); ++i) {
      const Dim size = both[1].shape(kernel_order[i]);
      if (!size.is_constant() || size < 1)
        fail("{} needs a window of fixed sizes of at least 1, not {}", op, operands);
      slides.push_back({size});
    }
    const Dim features = both[1].shape(kernel_order.back());
    const std::optional<Dim> each = exact_quotient(features, groups);
    if (!each)
      fail("{} cannot share {} features among {} groups, with {}", op, features, groups, operands);
    kernel = in_groups(both[1], kernel_order, groups, *each, 0);
    if (reverses) kernel = reversed_kernel(kernel);

    const Dim channels = kernel.shape(-2);
    x = with_size(op, both[0], x_order.back(), groups * channels);
    if (x.shape(x_order.back()) != groups * channels)
      fail(R"({} needs {} channels for this kernel, and has {}, with {} in the layout "{}")", op,
           groups * channels, x.shape(x_order.back()), operands, layout);
    x = in_groups(x, x_order, groups, channels, settings.rank() + 1);
  }

  [[nodiscard]] Shape spread_sizes(const Ints& spreads) const {
    Shape sizes = part_of(shape_of(x), 1, settings.rank());
    for (std::size_t i = 0; i < sizes.size(); ++i)
      if (sizes[i] != 0) sizes[i] = (sizes[i] - 1) * spreads[i] + 1;
    return sizes;
  }

  [[nodiscard]] Array result(const Ints& spreads) const {
    const Array y = convolve(x, kernel, slides, spreads);
    const std::int64_t groups_axis = y.ndim() - 2;
    Ints order;
    Shape merged;
    for (const std::int64_t axis : result_order_) {
      order.push_back(axis);
      merged.push_back(y.shape(axis) * (axis == groups_axis ? y.shape(-1) : Dim(1)));
      if (axis == groups_axis) order.push_back(axis + 1);
    }
    return reshape(transpose(y, Axes(order)), merged);
  }

  Settings settings;
  Array x, kernel;
  Slides slides;

 private:
  Ints result_order_;
};

// Reduces each window. `x` has its spatial axes together, from `first` on.
Array reduce_windows(loops::Reduction reduction, Array x, std::size_t first, Slides slides,
                     Scalar fill) {
  const std::size_t rank = slides.size();
  Shape steps, result = shape_of(x);
  for (std::size_t i = 0; i < rank; ++i)
    steps.push_back(result[first + i] = slides[i].steps(result[first + i]));
  if (result.contains(0)) return zeros_of({spec_of(x).dtype, result});
  x = cropped(x, first, slides);
  x = padded(x, first, slides, fill);

  Ints axes;
  const auto tiles = [](const Slide& slide) {
    return slide.window == slide.stride && slide.dilation == 1;
  };
  if (!std::ranges::all_of(slides, tiles)) {
    for (std::size_t i = 0; i < rank; ++i)
      axes.push_back(static_cast<std::int64_t>(first + rank + i));
    return reduce(reduction, windows(x, first, slides, steps), axes);
  }
  // Windows that only touch are a reshape, whose gradient is free.
  for (std::size_t i = 0; i < rank; ++i) {
    x = slice_along(x, first + i, 0, steps[i] * slides[i].window);
    axes.push_back(static_cast<std::int64_t>(first + 2 * i + 1));
    result.insert(axes[i], slides[i].window);
  }
  return reduce(reduction, reshape(x, result), axes);
}

Array pool(std::string_view op, loops::Reduction reduction, In given, const PerAxis& window,
           const PoolOptions& options) {
  const DefaultDevice device(given);
  const Settings settings(op, given);
  const std::string layout =
      options.layout.empty() ? "NC" + settings.usual_letters() : options.layout;
  const std::string spatial = without(layout, 'N', 'C');
  Ints order = settings.axes_in(layout, 'N' + spatial + 'C');
  const bool is_together = layout.find(spatial) != std::string::npos;
  const std::size_t first = is_together ? order[1] : 1;
  if (is_together) order = first_axes(order.size());
  const Array x = transpose(given, Axes(order));

  const Ints sizes = settings.positive("window", window),
             strides = settings.positive("strides", options.strides.value_or(window)),
             dilations = settings.positive("dilation", options.dilation);
  Slides slides;
  for (std::size_t i = 0; i < sizes.size(); ++i)
    slides.push_back({sizes[i], strides[i], dilations[i]});
  const Shape extent = part_of(shape_of(x), first, slides.size());
  settings.pad(slides, options.padding, extent);

  const DType dtype = spec_of(x).dtype;
  const bool averages = reduction == loops::Reduction::sum;
  Array y = reduce_windows(reduction, x, first, slides, averages ? 0 : lowest(dtype));
  if (averages && options.count_include_pad) {
    y /= Shape(std::vector(sizes.begin(), sizes.end())).count();
  } else if (averages) {
    const Shape rest = std::vector<Dim>(x.ndim() - first - slides.size(), 1);
    y /= reduce_windows(reduction, ones(joined({extent, rest}), dtype), 0, slides, 0);
  }
  return transpose(y, Axes(inverse(order)));
}

}  // namespace

Array conv(Operand x, Operand kernel, const ConvOptions& options) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const std::string usual =
      fmt::format("NC{0},OI{0},NC{0}", Settings("conv", x.array).usual_letters());
  Convolution op("conv", x.array, kernel.array, options.layout.empty() ? usual : options.layout,
                 options.groups, false);
  const Ints strides = op.settings.positive("strides", options.strides),
             dilations = op.settings.positive("dilation", options.dilation),
             spreads = op.settings.positive("input_dilation", options.input_dilation);
  for (std::size_t i = 0; i < strides.size(); ++i)
    op.slides[i] = {op.slides[i].window, strides[i], dilations[i]};
  op.settings.pad(op.slides, options.padding, op.spread_sizes(spreads));
  return op.result(spreads);
}

Array conv_transpose(Operand x, Operand kernel, const ConvTransposeOptions& options) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  constexpr std::string_view name = "conv_transpose";
  const std::string usual =
      fmt::format("N{0}C,{0}IO,N{0}C", Settings(name, x.array).usual_letters());
  Convolution op(name, x.array, kernel.array, options.layout.empty() ? usual : options.layout,
                 options.groups, options.transpose_kernel);
  const Ints spreads = op.settings.positive("strides", options.strides),
             dilations = op.settings.positive("dilation", options.dilation);
  for (std::size_t i = 0; i < spreads.size(); ++i) op.slides[i].dilation = dilations[i];

  // Each gives back the size of the input of a convolution with that rule.
  const auto same = [&](std::size_t i) {
    const std::int64_t span = op.slides[i].span(), total = span + spreads[i] - 2;
    const std::int64_t before = spreads[i] >= span ? span - 1 : (total + 1) / 2;
    return Padding::Sides(before, total - before);
  };
  const auto valid = [&](std::size_t i) {
    const std::int64_t span = op.slides[i].span();
    return Padding::Sides(span - 1, std::max(span, spreads[i]) - 1);
  };
  op.settings.pad(op.slides, options.padding, same, valid);
  for (const Dim size : op.spread_sizes(spreads))
    assume_at_least(size, 1, [&] { return std::string(name); });
  return op.result(spreads);
}

Array max_pool(Operand x, const PerAxis& window, const PoolOptions& options) {
  const CallSite site(x.location);
  return pool("max_pool", loops::Reduction::max, x.array, window, options);
}

Array avg_pool(Operand x, const PerAxis& window, const PoolOptions& options) {
  const CallSite site(x.location);
  promote("avg_pool", Domain::floats, {&x.array, 1});
  return narrowed(pool("avg_pool", loops::Reduction::sum, widened(x.array), window, options),
                  x.array);
}

}  // namespace cotan
