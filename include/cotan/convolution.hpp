// Convolution and pooling. docs/convolution.md has the layouts and the sizes of the results.
#pragma once

#include <cotan/array.hpp>

#include <string>
#include <tuple>

namespace cotan {

/// A number for each spatial axis, or one for all of them.
struct PerAxis {
  template <detail::Integer T>
  PerAxis(T each) : values{static_cast<std::int64_t>(each)} {}
  PerAxis(std::initializer_list<std::int64_t> list) : values(list) {}
  PerAxis(std::vector<std::int64_t> list) : values(std::move(list)) {}

  auto fields() { return std::tie(values); }

  std::vector<std::int64_t> values;
};

/// What to add around the spatial axes: `1`, `{1, 2}`, `{{0, 1}, {2, 2}}`, `"SAME"` or `"VALID"`.
struct Padding {
  /// A negative amount crops.
  struct Sides {
    Sides(std::int64_t both) : before(both), after(both) {}
    Sides(std::int64_t low, std::int64_t high) : before(low), after(high) {}

    auto fields() { return std::tie(before, after); }

    std::int64_t before, after;
  };

  template <detail::Integer T>
  Padding(T all_around) : sides{Sides(all_around)} {}
  Padding(std::initializer_list<Sides> list) : sides(list) {}
  Padding(std::vector<Sides> list) : sides(std::move(list)) {}
  template <std::convertible_to<std::string> T>
    requires(!std::convertible_to<T, Sides>)
  Padding(const T& rule) : name(rule) {}

  auto fields() { return std::tie(sides, name); }

  std::vector<Sides> sides;  // for each axis, or one for all of them
  std::optional<std::string> name;
};

struct ConvOptions {
  detail::NamedOnly named_only = {};
  PerAxis strides = 1;
  Padding padding = "VALID";
  PerAxis dilation = 1;        // of the kernel
  PerAxis input_dilation = 1;  // puts zeros between the input's elements
  std::int64_t groups = 1;
  /// The axes of the input, the kernel and the result, such as "NHWC,HWIO,NHWC". By default, the
  /// channels come first: "NCHW,OIHW,NCHW".
  std::string layout = {};
};
/// The cross-correlation of a batch of inputs with a kernel, over one to three spatial axes.
Array conv(Operand x, Operand kernel, const ConvOptions& options = {});

struct ConvTransposeOptions {
  detail::NamedOnly named_only = {};
  PerAxis strides = 1;
  Padding padding = "VALID";  // numbers pad the input once it is spread out, as in JAX
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  /// Takes the kernel of the `conv` that this is the transpose of.
  bool transpose_kernel = false;
  /// By default the channels come last, as in JAX: "NHWC,HWIO,NHWC".
  std::string layout = {};
};
/// A convolution whose input is spread out by its strides.
Array conv_transpose(Operand x, Operand kernel, const ConvTransposeOptions& options = {});

struct PoolOptions {
  detail::NamedOnly named_only = {};
  std::optional<PerAxis> strides = {};  // by default, the window
  Padding padding = "VALID";
  PerAxis dilation = 1;
  /// The axes of the input, such as "NHWC". By default, the channels come first: "NCHW".
  std::string layout = {};
  bool count_include_pad = true;  // in an average
};
/// The greatest element of each window, or NaN if it has one. Ties share the gradient.
Array max_pool(Operand x, const PerAxis& window, const PoolOptions& options = {});
/// The mean of each window.
Array avg_pool(Operand x, const PerAxis& window, const PoolOptions& options = {});

}  // namespace cotan
