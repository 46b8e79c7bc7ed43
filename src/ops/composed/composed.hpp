// What the ops of this folder share. They have no primitives of their own.
#pragma once

#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"

namespace cotan::detail {

/// Opens a public function: errors blame its caller, and new arrays go where its operands are.
class Composing {
 public:
  explicit Composing(const Operand& x);
  Composing(const Operand& a, const Operand& b);
  Composing(std::span<const Array> operands, Location location);

 private:
  CallSite site_;
  DefaultDevice device_;
};

/// For indices that are in range by construction, and so need no check.
Array take_unchecked(In x, In positions, std::int64_t axis = 0);
/// The array along whose `axis.value_or(0)` an op works: with no axis, the flattened one.
Array flattened_unless(std::optional<std::int64_t> axis, In x);
/// A vector, shaped to broadcast along one axis of an array of this rank.
Array along_axis(In vector, std::size_t axis, std::size_t rank);
/// `x` as floats, with a half still a half.
Array as_floats(Array x);
/// An option's value, or this one if it was not given.
Array given_or(In option, In otherwise);
/// A scalar option in the dtype of `x`; 0 if it was not given.
Array scalar_option(std::string_view op, std::string_view name, In option, In x);

void require_integers(std::string_view op, std::string_view what, In x);
void require_vector(std::string_view op, std::string_view what, In x);
/// `x`, which must have this size along an axis. A named one is checked on entry.
Array require_size(std::string_view op, std::string_view what, In x, std::size_t axis, Dim size);
/// Refuses a size below `least`. A named one is checked on entry.
void require_at_least(std::string_view op, std::string_view what, Dim size, Dim least);

/// Whether any of `condition` is true, as far as can be known while tracing.
bool known_anywhere(In condition);
/// An integer scalar as a size, unless it depends on the inputs of a trace.
std::optional<Dim> known_size(In count);
/// The length of a result that depends on data: the one given in `option`, or else `count`.
Dim result_length(std::string_view op, std::string_view option, std::optional<Dim> given, In count);

}  // namespace cotan::detail
