// error: is not the layer's number of channels
#include <cotan/nn/convolution.hpp>

using cotan::Tensor;
auto misuse(const cotan::nn::Conv2d<3, 8, 3>& layer, Tensor<"b", 28, 28, 3> x) { return layer(x); }
