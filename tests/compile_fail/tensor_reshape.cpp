// error: reshape must keep a Tensor's names and its number of elements
#include <cotan/tensor.hpp>

using cotan::Tensor;
auto misuse(Tensor<"b", 2, 3> x) { return cotan::reshape<"b", 5>(x); }
