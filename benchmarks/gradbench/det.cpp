// A determinant by expansion along the first row, with no memory of the minors already seen.
#include "task.hpp"

namespace gradbench {
namespace {

/// Up to this size, the expansion is straight-line code.
constexpr int largest_unrolled = 4;
/// The gradient expands minors of this size again, as a tape of them all grows factorially.
constexpr int recomputed = 8;

Array expand_unrolled(const Array& matrix, int row, const std::vector<int>& columns) {
  if (columns.size() == 1) return matrix(row, columns[0]);
  Array total;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    std::vector<int> others = columns;
    std::erase(others, columns[j]);
    const Array term = matrix(row, columns[j]) * expand_unrolled(matrix, row + 1, others);
    total = j == 0 ? term : j % 2 == 0 ? total + term : total - term;
  }
  return total;
}

Array expand(const Array& matrix) {
  const std::int64_t size = matrix.shape(0);
  if (size <= largest_unrolled)
    return expand_unrolled(matrix, 0, ct::arange(size).to_vector<int>());
  const auto add_term = [&](const Array& j, const Array& total) {
    const Array rest = matrix(slice(1, none));
    const Array minor =
        ct::where(ct::arange(size - 1) < j, rest(all, slice(none, -1)), rest(all, slice(1, none)));
    const Array value = size - 1 == recomputed ? ct::checkpoint(expand)(minor) : expand(minor);
    return total + (1 - j % 2 * 2) * matrix(0, j) * value;
  };
  return ct::fori_loop(0, size, add_term, ct::scalar(0.0));
}

Array determinant(const Array& entries, int size) { return expand(entries.reshape({size, size})); }

}  // namespace

Task det(std::string_view function, const Input& input) {
  if (function == "primal") return Task(determinant, input["A"], input.count("ell"));
  if (function == "gradient") return Task(ct::grad(determinant), input["A"], input.count("ell"));
  unknown_function(function);
}

}  // namespace gradbench
