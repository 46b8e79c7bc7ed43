// ResNet-18, for the files of timm/resnet18.a1_in1k.
#pragma once

#include <cotan/tensor.hpp>

#include <filesystem>
#include <functional>

namespace resnet {

using Image = cotan::Tensor<1, 3, 224, 224>;
using Logits = cotan::Tensor<1, 1000>;

// The compiled model, with its weights.
std::function<Logits(const Image&)> load(const std::filesystem::path& folder);

}  // namespace resnet
