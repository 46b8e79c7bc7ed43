// What ops do where a size is named, and so cannot be compared until the program is entered.
#pragma once

#include "core/size_conditions.hpp"
#include "ops/ops.hpp"

namespace cotan::detail {

/// Whether the two are different polynomials that are equal for some values of the names.
inline bool may_be_equal(Dim a, Dim b) { return a != b && !(a - b).is_constant(); }
/// Whether a named position counts from the end, as `-n` does.
bool is_negative(Dim position);
/// False if `size` is known to be below `least`. Otherwise that is checked on entry.
bool assume_at_least(Dim size, Dim least, FunctionRef<std::string()> subject);
/// An axis may be empty only where there are no indices into it, whose shape is `indices`.
void assume_indexable(Dim size, const Shape& indices);

/// `x` with this size along an axis, if its own may be equal, which is then checked on entry.
/// Otherwise it is unchanged, and the caller's own check refuses it.
Array with_size(std::string_view op, const Array& x, std::size_t axis, Dim size);
/// The same for each axis that does not broadcast, counting from the last.
Array with_sizes(std::string_view op, Array x, const Shape& shape);
/// The same for operands that broadcast together. A number is preferred to a name.
void unify_sizes(std::string_view op, std::span<Array> operands);

/// How many of 0, `step`, 2 `step`, ... come before `span`, if that is a polynomial.
std::optional<Dim> steps_within(Dim span, std::int64_t step);
/// The named size that `x` was made from, if it was.
std::optional<Dim> named_size_of(const Array& x);

}  // namespace cotan::detail
