// error: is not the layer's number of inputs
#include <cotan/nn/linear.hpp>

using cotan::Tensor;
auto misuse(const cotan::nn::Linear<3, 4>& layer, Tensor<"b", 4> x) { return layer(x); }
