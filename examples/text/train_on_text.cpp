// Trains a small transformer to predict the next byte of any file, and then has it write.
#include <cotan/io.hpp>
#include <cotan/nn.hpp>
#include <cotan/optim.hpp>

#include <charconv>
#include <fstream>
#include <iostream>
#include <iterator>

namespace {

namespace ct = cotan;
namespace nn = cotan::nn;
using ct::Array, ct::Tensor;

constexpr const char* usage =
    "Usage: train_on_text FILE [STEPS [CHECKPOINT.safetensors]]\n"
    "It goes on from the checkpoint if that exists, up to STEPS (1000) in all.\n";

constexpr int width = 96, context = 64, batch_size = 16;

struct Model {
  using Block = nn::TransformerEncoderLayer<width, 4, 4 * width>;
  static inline const nn::TransformerOptions options{
      .dropout = 0, .activation = nn::gelu_tanh, .norm_first = true, .rotary = nn::Rotary()};

  nn::Embedding<256, width> bytes;  // tied: it also gives the logits
  std::array<Block, 2> blocks{Block(options), Block(options)};
  nn::LayerNorm<width> norm;

  void initialize(const ct::Key& /*key*/) { bytes.weight *= 0.05; }

  template <ct::Extent Batch>
  Tensor<Batch, context, 256> operator()(const Tensor<Batch, context>& text) const {
    auto x = bytes(text);
    for (const Block& block : blocks) x = block(x, {.is_causal = true});
    return bytes.attend(norm(x));
  }
};

struct Training {
  Model model;
  ct::optim::State optimizer;
  ct::Key key;
};

const ct::optim::AdamW adamw{
    .rate = ct::optim::with_warmup(20, ct::optim::exponential_schedule(3e-3, 0.5, 1000)),
    .decays = [](const std::string& path) {
      return path.ends_with("weight") && path.find("norm") == std::string::npos;
    }};

std::pair<Training, Array> train_step(const Training& now, const Array& text) {
  const ct::Key key = ct::random::fold_in(now.key, now.optimizer.step);
  const Array places =
      ct::random::randint(key, {batch_size, 1}, 0, text.size() - context) + ct::arange(context);
  const auto loss = [&](const Model& model) {
    return nn::cross_entropy(model(Tensor<batch_size, context>(text(places))), text(places + 1));
  };
  const auto [value, slopes] = ct::value_and_grad(loss)(now.model);
  const auto [model, state] =
      adamw.step(now.model, ct::optim::clip_by_global_norm(slopes, 1), now.optimizer);
  return {{model, state, now.key}, value};
}

// The bytes that follow `opening`, each drawn given the `context` before it.
Array continuation(const Model& model, const Array& opening, const ct::Key& key, int count) {
  const auto write = [&](const Array& window, const Array& step) {
    const Array logits = model(Tensor<1, context>(window(ct::none)))(0, -1);
    const Array next =
        ct::random::categorical(ct::random::fold_in(key, step), logits / 0.7).astype(ct::u8);
    return std::pair{ct::concatenate({window(ct::slice(1, ct::none)), next(ct::none)}), next};
  };
  return ct::scan(write, opening, ct::arange(count)).second;
}

Array read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw ct::Error("cannot open " + path);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() <= context)
    throw ct::Error(path + " needs more than " + std::to_string(context) + " bytes");
  return ct::array(bytes);
}

void run(const Array& text, int steps, const std::filesystem::path& checkpoint) {
  const auto [for_weights, for_batches, for_writing] = ct::random::split<3>(ct::random::key(0));
  const auto model = nn::init<Model>(for_weights);
  Training training{model, adamw.init(model), for_batches};
  if (exists(checkpoint)) ct::io::load_into(checkpoint, training);

  const auto step = ct::jit(train_step);
  const auto take_steps = [&](int count) {
    nn::ProgressBar bar(count);
    Array loss;
    for (int i = 0; i < count; ++i) {
      auto next = step(std::move(training), text);
      training = std::move(next.first);
      bar.advance(loss = next.second);
    }
    return loss.item<double>();
  };
  for (int done = training.optimizer.step.item<int>(); done < steps;) {
    const int count = std::min(100, steps - done);
    const double loss = take_steps(count);
    std::cout << "step " << (done += count) << ", loss " << loss << std::endl;
    if (!checkpoint.empty()) ct::io::save(checkpoint, training);
  }

  const Array written =
      ct::jit(continuation)(training.model, text(ct::slice(0, context)), for_writing, 300);
  // Control characters would act on a terminal.
  for (const int byte : written.to_vector<int>())
    std::cout << static_cast<char>(byte >= ' ' || byte == '\n' ? byte : ' ');
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  int steps = 1000;
  const std::string_view given = argc > 2 ? argv[2] : "1000";
  const auto [end, error] = std::from_chars(given.begin(), given.end(), steps);
  if (argc < 2 || argc > 4 || error != std::errc() || end != given.end() || steps < 0) {
    std::cerr << usage;
    return 2;
  }
  run(read_bytes(argv[1]), steps, argc > 3 ? argv[3] : "");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
