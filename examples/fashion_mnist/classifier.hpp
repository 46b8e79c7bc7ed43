// A perceptron with two hidden layers, trained by gradient descent with momentum.
#pragma once

#include "dataset.hpp"
#include "progress.hpp"

namespace fashion_mnist {

// Plain structs of arrays pass through jit, grad and tree_map as they are.
struct Layer {
  cotan::Array weights, bias;
};

struct Network {
  Layer first, second, output;
};

// Runs on the device that holds the examples.
Network train(const Examples& examples, int epoch_count, Progress& progress);

// The fraction of the examples that the network labels correctly.
double accuracy(const Network& network, const Examples& examples);

}  // namespace fashion_mnist
