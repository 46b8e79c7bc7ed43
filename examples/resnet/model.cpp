// Every size is in a type, so a layer with the wrong channels does not compile. The fields have the
// names that the file has.
#include "model.hpp"

#include <cotan/io.hpp>
#include <cotan/nn.hpp>

namespace resnet {
namespace {

using namespace cotan::nn;

constexpr FixedConvOptions no_bias{.bias = false};

template <int In, int Out, int Stride>
auto shortcut() {
  if constexpr (Stride == 1)
    return Identity();
  else
    return Sequential(Conv2d<In, Out, 1, Stride>(no_bias), BatchNorm<Out>());
}

template <int In, int Out, int Stride>
struct Block {
  Conv2d<In, Out, 3, Stride, 1> conv1{no_bias};
  BatchNorm<Out> bn1;
  Conv2d<Out, Out, 3, 1, 1> conv2{no_bias};
  BatchNorm<Out> bn2;
  decltype(shortcut<In, Out, Stride>()) downsample = shortcut<In, Out, Stride>();

  auto operator()(const auto& x) const {
    return relu(bn2(conv2(relu(bn1(conv1(x))))) + downsample(x));
  }
};

template <int In, int Out, int Stride>
using Stage = Sequential<Block<In, Out, Stride>, Block<Out, Out, 1>>;

struct ResNet18 {
  Conv2d<3, 64, 7, 2, 3> conv1{no_bias};
  BatchNorm<64> bn1;
  Stage<64, 64, 1> layer1;
  Stage<64, 128, 2> layer2;
  Stage<128, 256, 2> layer3;
  Stage<256, 512, 2> layer4;
  Linear<512, 1000> fc;
};

Logits classify(const ResNet18& net, const Image& image) {
  const auto stem = MaxPool2d<3, 2, 1>()(relu(net.bn1(net.conv1(image))));
  return net.fc(cotan::mean<2, 3>(net.layer4(net.layer3(net.layer2(net.layer1(stem))))));
}

}  // namespace

std::function<Logits(const Image&)> load(const std::filesystem::path& folder) {
  auto net = skeleton<ResNet18>();
  cotan::io::load_into(folder, net);
  return std::bind_front(cotan::jit(classify), net);
}

}  // namespace resnet
