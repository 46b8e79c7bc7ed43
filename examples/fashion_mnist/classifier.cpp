#include "classifier.hpp"

#include <cotan/cotan.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fashion_mnist {
namespace {

namespace ct = cotan;
using ct::Array;

constexpr std::int64_t largest_batch = 128;
constexpr double first_rate = 0.1, momentum = 0.9, weight_decay = 1e-4;

struct State {
  Network network, velocity;
};

// The scale keeps the variance of the activations steady through relu.
Layer random_layer(const ct::Key& key, int inputs, int outputs) {
  return {std::sqrt(2.0 / inputs) * ct::random::normal(key, {inputs, outputs}),
          ct::zeros({outputs})};
}

State initial_state(const ct::Key& key) {
  const auto [k1, k2, k3] = ct::random::split<3>(key);
  const Network network{random_layer(k1, pixel_count, 256), random_layer(k2, 256, 128),
                        random_layer(k3, 128, class_count)};
  return {network, ct::tree_map([](Array p) { return ct::zeros_like(p); }, network)};
}

Array dense(const Layer& layer, const Array& x) {
  return ct::matmul(x, layer.weights) + layer.bias;
}

Array logits(const Network& network, const Array& images) {
  const Array pixels = images.astype(ct::f32) / 255;
  const Array hidden = ct::relu(dense(network.second, ct::relu(dense(network.first, pixels))));
  return dense(network.output, hidden);
}

Array cross_entropy(const Network& network, const Array& images, const Array& labels) {
  const Array log_probabilities = ct::log_softmax(logits(network, images));
  return -ct::mean(ct::take_along_axis(log_probabilities, labels(ct::all, ct::none), 1));
}

// Learns from the examples that row `step` of `batches` lists. Gives the new state and the loss.
std::pair<State, Array> training_step(State state, const Examples& examples, Array batches,
                                      Array step, Array rate) {
  const Array batch = batches(step);
  const auto [loss, slope] = ct::value_and_grad(cross_entropy)(
      state.network, examples.images(batch), examples.labels(batch));

  const auto accelerate = [](Array v, Array g, Array p) {
    return momentum * v + g + weight_decay * p;
  };
  const auto descend = [&](Array p, Array v) { return p - rate * v; };
  state.velocity = ct::tree_map(accelerate, state.velocity, slope, state.network);
  state.network = ct::tree_map(descend, state.network, state.velocity);
  return {state, loss};
}

// A row of indices for each step of an epoch. The few examples left over wait for another epoch.
Array shuffled_batches(const ct::Key& key, std::int64_t example_count) {
  const std::int64_t size = std::min(largest_batch, example_count), count = example_count / size;
  const Array order = ct::random::permutation(key, example_count);
  return order(ct::slice(0, count * size)).reshape({count, size});
}

}  // namespace

Network train(const Examples& examples, int epoch_count, Progress& progress) {
  const auto [weights_key, order_key] = ct::random::split<2>(ct::random::key(0));
  State state = initial_state(weights_key);
  auto compiled_step = ct::jit(training_step);

  for (int epoch = 0; epoch < epoch_count; ++epoch) {
    const Array batches =
        shuffled_batches(ct::random::fold_in(order_key, epoch), examples.labels.size());
    const std::int64_t step_count = batches.shape(0);
    progress.start_epoch(epoch, epoch_count, step_count);
    for (std::int64_t step = 0; step < step_count; ++step) {
      const double epochs_done = epoch + static_cast<double>(step) / step_count;
      const double rate = first_rate * (1 - epochs_done / epoch_count);
      // Moving the state in lets the step update its buffers in place.
      auto [next, loss] = compiled_step(std::move(state), examples, batches, step, rate);
      state = std::move(next);
      progress.finish_step(loss.item<double>());
    }
    progress.finish_epoch();
  }
  return state.network;
}

double accuracy(const Network& network, const Examples& examples) {
  const Array guesses = ct::argmax(ct::jit(logits)(network, examples.images), 1);
  return ct::mean(guesses == examples.labels).item<double>();
}

}  // namespace fashion_mnist
