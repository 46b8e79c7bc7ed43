#include "classifier.hpp"

#include <cotan/nn.hpp>
#include <cotan/optim.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ostream>

namespace fashion_mnist {
namespace {

namespace ct = cotan;
namespace nn = cotan::nn;
using ct::Array, ct::Tensor;
using Images = Tensor<"batch", pixel_count>;

constexpr std::int64_t largest_batch = 128;

// Every index below is known to be in range. Checking one would make each step wait for a GPU.
constexpr ct::OutOfRange unchecked = ct::OutOfRange::clip;

struct Training {
  Network network;
  ct::optim::State optimizer;
  Array total_loss;  // of this epoch; it stays on the device until it is shown
};

Tensor<"batch", class_count> logits(const Network& network, const Images& images) {
  return network.output(relu(network.second(relu(network.first(images.astype(ct::f32) / 255)))));
}

Array loss(const Network& network, const Examples& batch) {
  return nn::cross_entropy(logits(network, Images(batch.images)), batch.labels,
                           {.mode = unchecked});
}

// Learns from the examples that row `step` of `batches` lists.
Training training_step(const Team& team, const ct::optim::Sgd& sgd, const Training& now,
                       const Examples& examples, const Array& batches, const Array& step) {
  const Array rows = team.own_rows(batches.at(step).get({.mode = unchecked}));
  const auto pick = [&](const Array& all) { return all.at(rows).get({.mode = unchecked}); };
  const auto [value, slopes] = team.average(
      ct::value_and_grad(loss)(now.network, ct::tree_map(pick, examples)), rows.size());
  const auto [network, state] = sgd.step(now.network, slopes, now.optimizer);
  return {network, state, now.total_loss + value};
}

}  // namespace

Network train(const Examples& examples, int epoch_count, std::ostream& log, const Team& team) {
  const ct::Device device = examples.images.device();
  const ct::DefaultDevice scope(device);
  const std::int64_t count = examples.labels.size(), batch_size = std::min(largest_batch, count);
  const std::int64_t steps = count / batch_size;
  const ct::optim::Sgd sgd{.rate = ct::optim::linear_schedule(0.1, 0, epoch_count * steps),
                           .momentum = 0.9,
                           .weight_decay = 1e-4};

  // Without jit, a GPU would compile a kernel for each op, even of what runs only once.
  Training training = ct::jit([&] {
    const auto network = nn::init<Network>(ct::random::key(0));
    return Training{network, sgd.init(network), ct::zeros({})};
  })();
  const auto shuffle = ct::jit([&](const Array& epoch) {
    return nn::shuffled_batches(ct::random::fold_in(ct::random::key(1), epoch), count, batch_size);
  });
  const auto take_step = ct::jit([&](const Training& now, const Array& batches, const Array& step) {
    return training_step(team, sgd, now, examples, batches, step);
  });

  for (int epoch = 1; epoch <= epoch_count; ++epoch) {
    const std::string title = fmt::format("epoch {:2}/{}", epoch, epoch_count);
    const auto start = std::chrono::steady_clock::now();
    const Array batches = shuffle(epoch);
    training.total_loss = ct::zeros({}).to(device);
    {
      nn::ProgressBar bar(steps, {.title = title});
      for (std::int64_t step = 0; step < steps; ++step) {
        // Moving the state in lets the step update its buffers in place.
        training = take_step(std::move(training), batches, step);
        bar.advance();
      }
    }
    const double total_loss = training.total_loss.item<double>();
    const std::chrono::duration<double, std::milli> elapsed =
        std::chrono::steady_clock::now() - start;
    log << fmt::format("{}  loss {:.4f}  {:.2f} ms per step", title, total_loss / steps,
                       elapsed.count() / steps)
        << std::endl;
  }
  return training.network;
}

double accuracy(const Network& network, const Examples& examples) {
  const Array guesses = ct::argmax<1>(ct::jit(logits)(network, Images(examples.images)));
  return ct::mean(guesses == examples.labels).item<double>();
}

}  // namespace fashion_mnist
