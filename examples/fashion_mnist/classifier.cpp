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

// Every index below is known to be in range. Checking one would make each step wait for a GPU.
const ct::IndexOptions unchecked{.mode = ct::OutOfRange::clip};

struct State {
  Network network, velocity;
  Array total_loss;  // of this epoch; it stays on the device until progress is shown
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
  return {network, ct::tree_map([](Array p) { return ct::zeros_like(p); }, network), ct::zeros({})};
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
  return -ct::mean(ct::take_along_axis(log_probabilities, labels(ct::all, ct::none), 1, unchecked));
}

// Learns from the examples that row `step` of `batches` lists.
State training_step(State state, const Examples& examples, Array batches, Array step, Array rate) {
  const Array batch = batches.at(step).get(unchecked);
  const auto [loss, slope] =
      ct::value_and_grad(cross_entropy)(state.network, examples.images.at(batch).get(unchecked),
                                        examples.labels.at(batch).get(unchecked));

  const auto accelerate = [](Array v, Array g, Array p) {
    return momentum * v + g + weight_decay * p;
  };
  const auto descend = [&](Array p, Array v) { return p - rate * v; };
  state.velocity = ct::tree_map(accelerate, state.velocity, slope, state.network);
  state.network = ct::tree_map(descend, state.network, state.velocity);
  state.total_loss += loss;
  return state;
}

// A row of indices for each step of an epoch. The few examples left over wait for another epoch.
Array shuffled_batches(const ct::Key& key, Array epoch, std::int64_t example_count) {
  const std::int64_t size = std::min(largest_batch, example_count), count = example_count / size;
  const Array order =
      ct::random::permutation(ct::random::fold_in(key, epoch), ct::arange(example_count));
  return order(ct::slice(0, count * size)).reshape({count, size});
}

}  // namespace

Network train(const Examples& examples, int epoch_count, Progress& progress) {
  const ct::Device device = examples.images.device();
  const ct::DefaultDevice scope(device);
  // Without jit, a GPU would compile a kernel for each op, even of what runs only once.
  const auto [weights_key, order_key] =
      ct::jit([] { return ct::random::split<2>(ct::random::key(0)); })();
  State state = ct::jit(initial_state)(weights_key);
  auto compiled_shuffle = ct::jit(shuffled_batches);
  auto compiled_step = ct::jit(training_step);

  for (int epoch = 0; epoch < epoch_count; ++epoch) {
    const Array batches = compiled_shuffle(order_key, epoch, examples.labels.size().value());
    const std::int64_t step_count = batches.shape(0);
    state.total_loss = ct::zeros({}).to(device);
    progress.start_epoch(epoch, epoch_count, step_count);
    for (std::int64_t step = 0; step < step_count; ++step) {
      const double epochs_done = epoch + static_cast<double>(step) / step_count;
      const double rate = first_rate * (1 - epochs_done / epoch_count);
      // Moving the state in lets the step update its buffers in place.
      state = compiled_step(std::move(state), examples, batches, step, rate);
      progress.finish_step(state.total_loss);
    }
    progress.finish_epoch(state.total_loss);
  }
  return state.network;
}

double accuracy(const Network& network, const Examples& examples) {
  const Array guesses = ct::argmax(ct::jit(logits)(network, examples.images), 1);
  return ct::mean(guesses == examples.labels).item<double>();
}

}  // namespace fashion_mnist
