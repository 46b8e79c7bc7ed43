// A perceptron with two hidden layers, trained by gradient descent with momentum.
#pragma once

#include "dataset.hpp"

#include <cotan/nn/linear.hpp>

#include <iosfwd>

namespace fashion_mnist {

// A plain struct of layers passes through jit, grad and the optimiser as it is.
struct Network {
  cotan::nn::Linear<pixel_count, 256> first;
  cotan::nn::Linear<256, 128> second;
  cotan::nn::Linear<128, class_count> output;
};

// Runs on the device that holds the examples, and writes a line for each epoch.
Network train(const Examples& examples, int epoch_count, std::ostream& log);

// The fraction of the examples that the network labels correctly.
double accuracy(const Network& network, const Examples& examples);

}  // namespace fashion_mnist
