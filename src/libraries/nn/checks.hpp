// What the layers ask of their sizes and their inputs, and the small steps that they share.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/detail/extents.hpp>

#include <fmt/core.h>

namespace cotan::detail::layers {

using In = const Array&;

template <class... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline std::string type_of(In x) { return to_string(Spec{x.dtype(), x.shape()}); }

/// A public call: errors blame it, and new arrays go beside its argument.
struct Entered {
  explicit Entered(const Operand& x) : site(x.location), device(x.array) {}

  CallSite site;
  DefaultDevice device;
};

void require_positive(std::string_view layer, std::span<const std::int64_t> sizes);
void require_ready(std::string_view layer, bool has_weights);
/// An Error unless `x` has at least `rank` axes, and one of this size at `axis`.
void require_size(std::string_view layer, In x, int rank, std::int64_t axis, Dim size);
void require_integers(std::string_view op, In x);

/// PyTorch's default for a layer's weights: uniform within one over the root of `fan`.
Array usual_weights(const Key& key, const Shape& shape, std::int64_t fan);

/// `x` as f32 at least, for sums and exponentials.
inline Array at_least_f32(In x) { return x.astype(promote_types(x.dtype(), f32)); }
/// A vector, shaped to broadcast along axis 1 of `x`.
Array along_channels(In vector, In x);
/// `shape` without its last `dropped` sizes, and then `added`.
Shape with_last(Shape shape, std::size_t dropped, const Shape& added);

}  // namespace cotan::detail::layers
