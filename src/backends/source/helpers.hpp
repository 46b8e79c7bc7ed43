// The functions and types that printed kernels use. Each is defined once, when first asked for.
#pragma once

#include "backends/source/dialect.hpp"
#include "compile/gpu/target.hpp"
#include "loops/loops.hpp"

#include <set>

namespace cotan::detail {

/// The memory that a kernel takes its tapes from starts with a count of the bytes asked for so far,
/// and the most that it has been before tapes were released.
inline constexpr std::size_t tape_heap_header = 16;

/// In bytes. Any array may take part in one, so each is aligned to it.
inline constexpr std::size_t widest_access = pack_bytes;

class SourceHelpers {
 public:
  explicit SourceHelpers(const Dialect& dialect) : dialect_(dialect) {}

  // Each gives the name.

  /// A struct of `count` elements that is aligned to its size, or to the widest access.
  std::string pack(DType dtype, std::int64_t count);
  /// `(address, value)`.
  std::string atomic(loops::Reduction reduction, DType dtype);
  /// `(flag, report, check, value, limit)`, as `GpuStatus` describes.
  std::string record_failure();
  /// `(heap, capacity, arguments...)`, for each callee of `ops/tape.hpp`. It gives 0 for a tape
  /// that does not fit.
  std::string tape_function(std::string_view name);
  /// For C. `(heap, capacity, a, b, sums, count)`, on arrays of handles. False if they do not fit.
  std::string add_tapes();
  /// For C, with the members of a `SortJob` as its arguments.
  std::string sort_rows();
  void require_erfinv();

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  /// `$name` in the source stands for a part of the dialect.
  std::string define(std::string name, std::string source);

  const Dialect& dialect_;
  std::set<std::string> names_;
  std::string text_;
};

}  // namespace cotan::detail
