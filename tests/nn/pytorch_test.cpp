// Each layer loads PyTorch's weights strictly, and must then give its values and gradients, both
// eagerly and compiled.
#include "nn/checks.hpp"

namespace cotan::test {
namespace {

using namespace nn;

Array end_to_end(const Arrays& parts) {
  Arrays flat;
  for (const Array& part : parts) flat.push_back(ravel(part));
  return concatenate(flat);
}

// `f` takes the layer's arrays, and the inputs.
void compare(const std::string& name, const detail::NamedLeaves& state,
             const std::function<Array(const Arrays&, const Arrays&)>& f) {
  SCOPED_TRACE(name);
  const io::Reader file(pytorch_file);
  std::vector<std::string> names;
  Arrays floats, inputs;
  for (const auto& [path, array] : state.arrays) {
    names.push_back("state." + path);
    floats.push_back(array);
  }
  for (std::string input;
       file.contains(name + "/" + (input = "input." + std::to_string(inputs.size())));) {
    if (!is_floating(inputs.emplace_back(file.load(name + "/" + input)).dtype())) continue;
    names.push_back(input);
    floats.push_back(inputs.back());
  }

  const auto output_at = [&](const Arrays& point) {
    auto next = point.begin() + std::ssize(state.arrays);
    const Arrays weights(point.begin(), next);
    Arrays given = inputs;
    for (Array& input : given)
      if (is_floating(input.dtype())) input = *next++;
    return f(weights, given);
  };
  const Function slopes_and_output = [&](const Arrays& point) {
    const auto loss = [&](const Arrays& at) {
      const Array output = ravel(output_at(at));
      return sum(output * cos(arange(output.size())));
    };
    Arrays results = gradients(loss, point);
    results.push_back(output_at(point));
    return results;
  };
  for (const Mode& mode : {eager_interpreted, jit_native}) {
    if (is_on_gpu() && !mode.jitted) continue;
    const Arrays results = mode.run(slopes_and_output, floats);
    EXPECT_TRUE(is_close(results.back(), file.load(name + "/output"), 1e-10)) << mode.name;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string slope = name + "/slope." + names[i];
      // PyTorch's hardsigmoid has a sixth in f32.
      EXPECT_TRUE(is_close(results[i],
                           file.contains(slope) ? file.load(slope) : zeros_like(floats[i]), 1e-8))
          << names[i] << ", " << mode.name;
    }
  }
}

template <class Layer, class Call>
void expect_as_in_pytorch(const std::string& name, const Layer& unmade, Call call) {
  const DefaultDtypes wide(f64);
  Layer layer = skeleton(unmade);
  const std::string prefix = name + "/state.";
  io::load_into(pytorch_file, layer, {.rename = [&](const std::string& stored) {
                  return stored.starts_with(prefix) ? stored.substr(prefix.size()) : "";
                }});
  compare(name, detail::named_leaves(layer), [&](Arrays weights, const Arrays& in) -> Array {
    Layer copy = layer;
    detail::fill(weights, copy);
    return call(copy, in);
  });
}

template <class Layer>
void expect_as_in_pytorch(const std::string& name, const Layer& unmade) {
  expect_as_in_pytorch(name, unmade,
                       [](const Layer& layer, const Arrays& in) { return layer(in[0]); });
}

#define WITH(...) []([[maybe_unused]] auto& layer, const Arrays& in) { return __VA_ARGS__; }

TEST(AsInPyTorch, LinearAndEmbeddings) {
  expect_as_in_pytorch("linear", Linear<3, 4>());
  expect_as_in_pytorch("linear_no_bias", Linear<>(3, 4, {.bias = false}));
  expect_as_in_pytorch("embedding", Embedding<5, 3>({.padding_idx = 2}));
  expect_as_in_pytorch("bag_mean", EmbeddingBag<>(5, 3, {.padding_idx = 2}));
  expect_as_in_pytorch("bag_max", EmbeddingBag<>(5, 3, {.mode = BagMode::max}),
                       WITH(layer(in[0], {.offsets = in[1]})));
  expect_as_in_pytorch("bag_sum", EmbeddingBag<>(5, 3, {.mode = BagMode::sum}),
                       WITH(layer(in[0], {.offsets = in[1], .weights = in[2]})));
}

TEST(AsInPyTorch, Normalization) {
  expect_as_in_pytorch("layer_norm", LayerNorm<5>());
  expect_as_in_pytorch("rms_norm", RMSNorm<>(5));
  expect_as_in_pytorch("group_norm", GroupNorm<2, 6>());
  expect_as_in_pytorch("batch_norm", BatchNorm<3>());
  expect_as_in_pytorch("batch_norm_train", BatchNorm<>(3, {.momentum = 0.3}),
                       [](BatchNorm<>& layer, const Arrays& in) {
                         const Array y = layer.train(in[0]);
                         return end_to_end({y, layer.running_mean.get(), layer.running_var.get(),
                                            layer.num_batches_tracked.get()});
                       });
}

TEST(AsInPyTorch, ConvolutionAndPooling) {
  expect_as_in_pytorch("conv1d", Conv1d<2, 3, 3, 2, 1, 2>());
  expect_as_in_pytorch("conv2d",
                       Conv2d<>(4, 6, {3, 2}, {.stride = {1, 2}, .padding = {1, 0}, .groups = 2}));
  expect_as_in_pytorch("conv3d", Conv3d<1, 2, 2>({.bias = false}));
  expect_as_in_pytorch("conv_transpose1d", ConvTranspose1d<2, 3, 3, 2, 1, 1>());
  expect_as_in_pytorch(
      "conv_transpose2d",
      ConvTranspose2d<>(4, 2, {2, 3},
                        {.stride = {3, 1}, .padding = {0, 1}, .dilation = {2, 1}, .groups = 2}));
  expect_as_in_pytorch("max_pool", MaxPool2d<3, 2, 1>());
  expect_as_in_pytorch("avg_pool",
                       AvgPool1d<>(3, {.stride = 2, .padding = 1, .count_include_pad = false}));
  expect_as_in_pytorch("adaptive_pool", AdaptiveAvgPool3d<>(PerAxis{3, 1, 2}));
  expect_as_in_pytorch("sequential",
                       Sequential<Conv2d<1, 2, 3>, GELU, MaxPool2d<2>, Flatten, Linear<8, 3>>(),
                       WITH(Tensor<"b", 3>(layer(Tensor<"b", 1, 6, 6>(in[0])))));
}

TEST(AsInPyTorch, Recurrent) {
  expect_as_in_pytorch("gru", GRU<3, 4>(), [](const auto& layer, const Arrays& in) {
    const auto [output, state] = layer(in[0], RecurrentState{in[1]});
    return end_to_end({output, state.hidden});
  });
  expect_as_in_pytorch(
      "lstm", BiLSTM<3, 2>({.num_layers = 2}), [](const auto& layer, const Arrays& in) {
        const Recurred<Tensor<2, "t", 4>> result = layer(Tensor<2, "t", 3>(in[0]));
        return end_to_end({result.output, result.state.hidden, *result.state.cell});
      });
}

TEST(AsInPyTorch, Attention) {
  expect_as_in_pytorch("cross_attention", MultiheadAttention<6, 2>(),
                       WITH(layer.cross(in[0], in[1], {.mask = in[2], .bias = in[3]})));
  expect_as_in_pytorch("grouped_attention",
                       MultiheadAttention<>(16, 4, {.kv_heads = 2, .rotary = Rotary{.base = 100}}),
                       WITH(layer(in[0], {.is_causal = true})));
}

TEST(AsInPyTorch, TransformerBlocks) {
  expect_as_in_pytorch(
      "encoder", TransformerEncoderLayer<6, 2, 5>({.activation = gelu_exact, .norm_first = true}),
      WITH(layer(Tensor<"b", "t", 6>(in[0]), {.is_causal = true})));
  expect_as_in_pytorch("decoder", TransformerDecoderLayer<>(6, 2, 5, {.bias = false}),
                       WITH(layer(in[0], in[1], {.is_causal = true}, in[2])));
}

TEST(AsInPyTorch, LossesAndActivations) {
  expect_as_in_pytorch(
      "label_losses", Flatten(),
      WITH(end_to_end(
          {cross_entropy(in[0], maximum(in[1], 0)),
           cross_entropy(
               in[0], in[1],
               {.weight = array({1.0, 2.0, 0.5}), .ignore_index = -100, .label_smoothing = 0.2}),
           nll_loss(in[0], in[1], {.ignore_index = -100, .reduction = Reduction::none})})));
  expect_as_in_pytorch(
      "other_losses", Flatten(),
      WITH(end_to_end(
          {cross_entropy(in[0], in[1], {.weight = array({1.0, 2.0, 0.5}), .label_smoothing = 0.1}),
           binary_cross_entropy_with_logits(in[0], in[1]),
           mse_loss(in[0], in[1], {.reduction = Reduction::sum}), l1_loss(in[0], in[1]),
           huber_loss(in[0], in[1], {.delta = 0.7}), kl_div(in[0], in[1])})));
  expect_as_in_pytorch("activations", Flatten(),
                       WITH(end_to_end({leaky_relu(in[0]), elu(in[0]), selu(in[0]), relu6(in[0]),
                                        hard_tanh(in[0]), hard_sigmoid(in[0]), hard_silu(in[0]),
                                        mish(in[0]), soft_sign(in[0]), glu(in[0])})));
}

template <class Optimizer>
void expect_steps_as_in_pytorch(const std::string& name, const Optimizer& optimizer) {
  const DefaultDtypes wide(f64);
  const Function train = [&](const Arrays& in) {
    Array x = in[0];
    optim::State state = optimizer.init(x);
    for (int step = 0; step < 6; ++step)
      std::tie(x, state) = optimizer.step(x, sin((step + 1) * x), state);
    return Arrays{x};
  };
  for (const Mode& mode : {eager_interpreted, jit_native})
    EXPECT_TRUE(is_close(mode.run(train, {cos(arange(5))})[0],
                         io::load(pytorch_file, "optimizer/" + name), 1e-12))
        << name << ", " << mode.name;
}

TEST(AsInPyTorch, Optimizers) {
  using namespace optim;
  expect_steps_as_in_pytorch("sgd", Sgd{.rate = 0.1});
  expect_steps_as_in_pytorch("momentum", Sgd{.rate = 0.1, .momentum = 0.9, .weight_decay = 0.05});
  expect_steps_as_in_pytorch("nesterov", Sgd{.rate = 0.1, .momentum = 0.9, .nesterov = true});
  expect_steps_as_in_pytorch("rmsprop", RmsProp{});
  expect_steps_as_in_pytorch(
      "rmsprop_momentum",
      RmsProp{.rate = 0.02, .alpha = 0.9, .eps = 1e-3, .momentum = 0.5, .weight_decay = 0.05});
  expect_steps_as_in_pytorch(
      "adam", Adam{.rate = 0.1, .beta1 = 0.8, .beta2 = 0.95, .eps = 1e-3, .weight_decay = 0.05});
  expect_steps_as_in_pytorch("adamw", AdamW{});
}

}  // namespace
}  // namespace cotan::test
