// The primitives behind indexing. One description of a set of elements serves reads and updates.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

struct Selection {
  struct Axis {
    enum class Kind : std::uint8_t {
      window,   // `count` entries from `start`: an axis of the selection
      point,    // the entry at `start`
      indexed,  // the entries that the next index array gives
    };
    Kind kind;
    Dim start = 0, step = 1, count = 1;
  };

  SmallVector<Axis, 4> axes;   // one for each axis of the array
  std::size_t index_axis = 0;  // how many windows come before the index arrays' common shape
  bool may_skip = false;       // an index of -1 reads zero and writes nothing

  /// `indices` is the shape that the index arrays broadcast to.
  [[nodiscard]] Shape shape(const Shape& indices) const;
};

enum class Combine : std::uint8_t { set, add, multiply, min, max };
/// For any but `set`.
loops::Reduction reduction_of(Combine combine);

/// What the parameters of a gather or an update say.
Selection selection_of(const Params& params);
Combine combine_of(const Params& params);

/// A user's positions along an axis of `size`, as i64 that are safe to use: in range, or -1 to
/// skip.
Array checked_index(const Array& positions, Dim size, OutOfRange mode);
std::string out_of_range_message(std::string_view index, std::string_view size);

/// `indices` come from `checked_index`.
Array read_selection(const Array& x, const Selection& selection, std::span<const Array> indices);
/// `values` have the dtype of `x`, and broadcast to the selection's shape.
Array update_selection(const Array& x, const Selection& selection, std::span<const Array> indices,
                       Combine combine, const Array& values);

}  // namespace cotan::detail
