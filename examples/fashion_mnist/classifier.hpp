// A perceptron with two hidden layers, trained by gradient descent with momentum.
#pragma once

#include "dataset.hpp"

#include <cotan/nn/linear.hpp>

#include <functional>
#include <iosfwd>

namespace fashion_mnist {

// A plain struct of layers passes through jit, grad and the optimiser as it is.
struct Network {
  cotan::nn::Linear<pixel_count, 256> first;
  cotan::nn::Linear<256, 128> second;
  cotan::nn::Linear<128, class_count> output;
};

using LossAndSlopes = std::pair<cotan::Array, Network>;

// How processes share the work. By default there is only one.
struct Team {
  int size = 1;
  bool reports = true;
  std::function<cotan::Device(std::string_view)> device = [](std::string_view name) {
    return cotan::device_named(name);
  };
  std::function<cotan::Array(const cotan::Array&)> own_rows = std::identity();
  std::function<LossAndSlopes(const LossAndSlopes&, const cotan::Array& examples)> average =
      [](const LossAndSlopes& own, const cotan::Array&) { return own; };
};

// Runs on the device that holds the examples, and writes a line for each epoch.
Network train(const Examples& examples, int epoch_count, std::ostream& log, const Team& team = {});

// The fraction of the examples that the network labels correctly.
double accuracy(const Network& network, const Examples& examples);

}  // namespace fashion_mnist
