// error: this Tensor has other dimensions than the one that is wanted
#include <cotan/tensor.hpp>

using cotan::Tensor;
Tensor<"b", "t"> misuse(Tensor<"b", "t"> x) { return x.T(); }
