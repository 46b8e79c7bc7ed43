// error: matmul needs the last dimension of its first Tensor
#include <cotan/tensor.hpp>

using cotan::Tensor;
auto misuse(Tensor<"b", 3> x, Tensor<4, 2> w) { return matmul(x, w); }
