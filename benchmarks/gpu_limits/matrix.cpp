#include "gpu_limits/matrix.hpp"

#include "graph/array.hpp"

namespace gpu_limits {

Matrix::Matrix(std::int64_t row_count, std::int64_t column_count, std::uint64_t seed)
    : rows(row_count), columns(column_count), seed_(seed) {
  std::vector<float> values(rows * columns);
  for (std::int64_t k = 0; k < rows * columns; ++k) values[k] = static_cast<float>((*this)[k]);
  array = cotan::array(values, {rows, columns});
}

void* Matrix::address() const { return cotan::detail::node_of(array).data; }

}  // namespace gpu_limits
