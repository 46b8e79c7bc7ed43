// Making models, what trains in them, and the parts of a training loop.
#include "nn/checks.hpp"

#include <fcntl.h>

#include <cmath>
#include <set>

namespace cotan::test {
namespace {

using namespace nn;

struct Tagger {
  Embedding<7, 4> words;  // it also makes the scores
  Frozen<Linear<4, 4>> fixed;
  Sequential<Linear<4, 4>, BatchNorm<4>, Dropout> body;
  Array temperature;

  void initialize(const Key& /*key*/) {
    temperature = ones({});
    std::get<0>(body.layers).bias = zeros({4});
  }
  Tensor<"b", 7> train(const Tensor<"b">& tokens, const Key& key) {
    return words.attend(body.train(fixed(words(tokens)), key)) / Tensor<>(temperature);
  }
};

struct Training {
  Tagger model;
  optim::State optimizer;
  Key key;
};

const optim::AdamW adamw{.rate = optim::with_warmup(2, optim::cosine_schedule(0.05, 0, 20))};

Training start_training(int number) {
  const auto model = init<Tagger>(seed(number));
  return {model, adamw.init(model), seed(number)};
}

Training train_step(Training now, const Tensor<"b">& tokens) {
  const auto [next_key, key] = random::split<2>(now.key);
  const auto loss = [&, &key = key](Tagger model) {
    const Array value = cross_entropy(model.train(tokens, key), (tokens + 1) % 7);
    return std::pair{value, model};
  };
  const auto [result, slopes] = value_and_grad(loss)(now.model);
  auto [model, state] =
      adamw.step(result.second, optim::clip_by_global_norm(slopes, 1), now.optimizer);
  return {model, state, next_key};
}

Training after_steps(Training training, int count) {
  static const auto step = jit(train_step);
  for (int i = 0; i < count; ++i) training = step(std::move(training), arange(7));
  return training;
}

TEST(Models, GetDifferentWeightsInEachLayerAndThenTheirOwnInitializer) {
  const auto model = init<Tagger>(seed());
  EXPECT_TRUE(have_equal_bits(model, init<Tagger>(seed())));
  EXPECT_FALSE(array_equal(model.fixed.get().weight, std::get<0>(model.body.layers).weight));
  EXPECT_EQ(values(*std::get<0>(model.body.layers).bias), Values(4, 0));
  const Array weights = Linear<>(seed(), 400, 50).weight;
  EXPECT_NEAR(value(max(abs(weights))), 0.05, 1e-4);
}

TEST(Models, TrainOnlyWhatIsNotFrozen) {
  const Training first = start_training(0), last = after_steps(first, 3);
  EXPECT_TRUE(have_equal_bits(first.model.fixed, last.model.fixed));
  EXPECT_FALSE(array_equal(first.model.words.weight, last.model.words.weight));
  EXPECT_EQ(value(std::get<1>(last.model.body.layers).num_batches_tracked.get()), 3);
  std::set<std::string> trained;
  for (const auto& [path, moment] : last.optimizer.first_moments) trained.insert(path);
  EXPECT_EQ(trained, std::set<std::string>({"words.weight", "body.0.weight", "body.0.bias",
                                            "body.1.weight", "body.1.bias", "temperature"}));
}

TEST(Models, KeepFrozenWeightsAndBuffers) {
  struct Tuned {
    Frozen<Linear<2, 2>> body;
    Linear<2, 1> head;
    Frozen<Array> mask = array({true, false});
  };
  const Linear<2, 2> pretrained(seed(7));
  const Tuned model = init(seed(), Tuned{pretrained, {}});
  EXPECT_TRUE(have_equal_bits(model.body.get(), pretrained));
  const auto output = [](const Tuned& m) {
    return sum(m.head(where(m.mask.get(), m.body(ones({2})), 0)));
  };
  const Tuned slopes = jit(grad(output))(model);
  EXPECT_TRUE(is_close(slopes.head.weight(0), pretrained(ones({2})) * array({1, 0})));
  EXPECT_EQ(values(slopes.body.get().weight), Values(4, 0));
  EXPECT_EQ(skeleton(model, bf16).head.weight.dtype(), bf16);
}

TEST(Layers, MeetPlainArraysWithNamedSizes) {
  const MultiheadAttention<4, 2> attention(seed());
  const LSTM<4, 3> lstm(seed());
  const auto run = [&](const Tensor<"b", "t", 4>& x, KvCache cache, const Array& mask,
                       const RecurrentState& state) {
    const Array extended = attention.extend(x, cache),
                masked = attention.cross(Array(x), normals({2, 3, 4}), {.mask = mask});
    return mse_loss(extended, masked) + sum(lstm(x, state).output);
  };
  const auto with = [&](const auto& f, int batch) {
    const Array zero = zeros({1, 2, 3});
    return f(Tensor<"b", "t", 4>(normals({batch, 3, 4}, 1)), attention.make_cache(2, 5),
             tri(3, 3) > 0, RecurrentState{zero, zero});
  };
  const auto compiled = jit(run);
  EXPECT_TRUE(is_close(with(compiled, 2), with(run, 2)));
  EXPECT_ERROR(with(compiled, 1), "b = 1");
  const auto loss =
      jit([](const Tensor<"b", 3>& z, const Array& y) { return cross_entropy(z, y); });
  EXPECT_ERROR(loss(ones({4, 3}), array({1})), "b = 4");
}

TEST(Models, ResumeFromACheckpointWithTheSameBits) {
  const TemporaryFolder folder;
  io::save(folder.path / "model.safetensors", after_steps(start_training(0), 3));
  Training resumed = start_training(1);
  io::load_into(folder.path, resumed);
  EXPECT_TRUE(have_equal_bits(after_steps(resumed, 4), after_steps(start_training(0), 7)));
}

// Version 1 of the names in a checkpoint. The file must never be made again.
TEST(Models, LoadACheckpointOfTheFirstVersion) {
  const std::filesystem::path sample = COTAN_SOURCE_DIR "/tests/nn/checkpoint_v1.safetensors";
  Training training = start_training(1);
  io::load_into(sample, training);
  EXPECT_EQ(value(training.optimizer.step), 3);
  EXPECT_TRUE(array_equal(training.optimizer.second_moments["temperature"],
                          io::load(sample, "optimizer.second_moments.temperature")));
}

TEST(Optimizers, UpdateEachArrayInPlaceInOneKernel) {
  const optim::Adam adam;
  const auto step = jit([&](const Array& x, const optim::State& state, const Array& slope) {
    return adam.step(x, slope, state);
  });
  const Array slope = normals({100, 100});
  std::pair now{slope + 1, adam.init(slope)};
  const auto advance = [&] { now = step(std::move(now.first), std::move(now.second), slope); };
  advance();
  const detail::Counters counts = counted(advance);
  EXPECT_EQ(counts.compiles, 0);
  EXPECT_EQ(counts.buffers, 0);
  EXPECT_LE(counts.kernels, 1);
}

TEST(Optimizers, FollowTheirMasks) {
  using Model = std::map<std::string, Array>;
  const Model model{{"bias", ones({})}, {"head", ones({})}, {"weight", ones({}, bf16)}};
  const Model is_weight = tree_map_with_path(
      [](const std::string& path, const Array&) { return path == "weight"; }, model);
  const optim::Sgd sgd{.rate = 0.25,
                       .weight_decay = 1,
                       .trains = [](const std::string& path) { return path != "head"; },
                       .decays = optim::Mask::of(is_weight)};
  const Model next = sgd.step(model, model, sgd.init(model)).first;
  EXPECT_EQ(values(stack(tree_leaves(next))), Values({0.75, 1, 0.5}));
  EXPECT_EQ(next.at("weight").dtype(), bf16);
}

TEST(Optimizers, HaveSchedulesAndClipping) {
  using namespace optim;
  const auto expect_rates = [](const Schedule& schedule, const Values& expected) {
    EXPECT_TRUE(is_close(schedule(array({0, 1, 2, 4, 9})), array(expected), 1e-15));
  };
  expect_rates(linear_schedule(3, 1, 4), {3, 2.5, 2, 1, 1});
  expect_rates(cosine_schedule(3, 1, 4), {3, 2 + std::sqrt(0.5), 2, 1, 1});
  expect_rates(exponential_schedule(1, 0.25, 2), {1, 0.5, 0.25, 0.0625, 1.0 / 512});
  expect_rates(step_schedule(8, 0.5, {2, 9}), {8, 8, 4, 4, 2});
  expect_rates(with_warmup(3, linear_schedule(4, 0, 2)), {1, 2, 3, 2, 0});

  const Arrays slopes{array({3.0}), array({0.0, -4.0})};
  EXPECT_EQ(value(global_norm(slopes)), 5);
  EXPECT_EQ(values(concatenate(clip_by_global_norm(slopes, 2.5))), Values({1.5, 0, -2}));
  EXPECT_TRUE(have_equal_bits(clip_by_global_norm(slopes, 6), slopes));
  EXPECT_EQ(values(concatenate(clip_by_value(slopes, 3.5))), Values({3, 0, -3.5}));
}

TEST(Initializers, HaveTheirVariances) {
  const Shape shape{50, 30, 4};  // fans of 120 and 200
  const std::pair<Array, double> cases[] = {{xavier_uniform(seed(), shape), 1.0 / 160},
                                            {xavier_normal(seed(), shape, {.gain = 2}), 4.0 / 160},
                                            {kaiming_uniform(seed(), shape), 1.0 / 60},
                                            {kaiming_normal(seed(), shape), 1.0 / 60},
                                            {lecun_normal(seed(), shape), 1.0 / 120}};
  for (const auto& [draws, variance] : cases)
    EXPECT_NEAR(value(mean(square(draws))) / variance, 1, 0.06);
  const Array rows = orthogonal(seed(), {3, 2, 5}, {.gain = 2}).reshape({3, 10});
  EXPECT_TRUE(is_close(matmul(rows, rows.T()), 4 * eye(3)));
}

TEST(Layers, DropoutKeepsTheMeanAndNeedsAKey) {
  const Array x = ones({10'000}), kept = Dropout{0.2}(x, seed());
  EXPECT_EQ(values(unique_values(kept)), Values({0, 1.25}));
  EXPECT_NEAR(value(mean(kept)), 1, 0.02);
  EXPECT_TRUE(array_equal(Dropout{0.2}(x), x));
  EXPECT_EQ(value(max(dropout(x, seed(), 1))), 0);
}

TEST(Layers, KeepAnInfinityToItsOwnWindowAndSide) {
  const Array x = array({{{-inf, 1.0, 2.0, 3.0}}});
  EXPECT_EQ(values(LeakyReLU{0.5}(AdaptiveAvgPool1d<2>()(x) - 3)), Values({-inf, -0.25}));
}

TEST(Layers, S2_NormalizeBesideALargeMean) {
  EXPECT_TRUE(is_close(LayerNorm<4>()(30000 + arange(4.0)),
                       array({-1.341635, -0.447212, 0.447212, 1.341635})));
}

TEST(Batches, HoldEachExampleOnceAndKeepItsRowsTogether) {
  const std::pair data{arange(10), 2 * arange(10)};
  Arrays seen;
  for (const auto& [x, y] : nn::Batches(data, 4, {.shuffle = seed()})) {
    EXPECT_TRUE(array_equal(2 * x, y));
    seen.push_back(x);
  }
  EXPECT_EQ(seen.back().size(), 2);
  EXPECT_FALSE(array_equal(concatenate(seen), data.first));
  EXPECT_TRUE(array_equal(sort(concatenate(seen)), data.first));
  EXPECT_EQ(nn::Batches(data, 4, {.drop_last = true}).size(), 2);
  EXPECT_EQ(values(nn::Batches(data, 4)[1].first), Values({4, 5, 6, 7}));
  EXPECT_EQ(unique_values(shuffled_batches(seed(), 10, 3)).size(), 9);
}

std::string bar_through(int writer, int reader) {
  ProgressBar(4, {.title = "a\x1b[2Jb", .descriptor = writer}).advance(scalar(0.5));
  EXPECT_EQ(write(writer, "|", 1), 1);
  std::string text;
  for (char c = 0; read(reader, &c, 1) == 1 && c != '|';) text += c;
  close(writer);
  close(reader);
  return text;
}

TEST(Progress, IsDrawnOnlyOnATerminal) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  EXPECT_EQ(bar_through(ends[1], ends[0]), "");
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "there are no terminals here";
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a [2Jb [######                  ] 1/4  loss 0.5000",
                      bar_through(open(ptsname(terminal), O_RDWR | O_NOCTTY), terminal));
}

TEST(Layers, BadInput) {
  const Array x = ones({2, 3});
  const Embedding<5, 3> words(seed());
  const Linear<3, 4> unmade;
  EXPECT_ERROR_HERE(unmade(x), "no weights yet");
  EXPECT_ERROR(skeleton(unmade)(x), "trace");
  EXPECT_ERROR_HERE(init<Linear<>>(seed()), "nothing to make weight with");
  EXPECT_ERROR_HERE(Linear<>(seed(), 4, 2)(x), "a size of 4 along axis -1, not f32{2,3}");
  EXPECT_ERROR_HERE(Linear<>(seed(), 0, 2), "at least 1");
  EXPECT_ERROR_HERE(words(array({1, 5})), "the token 5 is out of range for an embedding of 5");
  EXPECT_ERROR(jit(words)(array({-1})), "the token -1");
  EXPECT_ERROR_HERE(words(x), "needs integers");
  EXPECT_ERROR_HERE(cross_entropy(x, array({0, -1})), "the label -1 is out of range for 3");
  EXPECT_ERROR(jit(grad([](Array z) { return cross_entropy(z, array({3, 0})); }))(x), "label 3");
  EXPECT_ERROR_HERE(cross_entropy(x, array({0, 1, 2})), "targets of shape {2}");
  EXPECT_ERROR_HERE(mse_loss(ones({3, 1}), ones({3})), "targets of shape {3,1}");
  EXPECT_ERROR_HERE(BatchNorm<3>().train(ones({1, 3})), "at least 2 values");
  EXPECT_ERROR_HERE(Conv2d<>(seed(), 3, 4, 1)(x), "Conv2d needs a batch");
  EXPECT_ERROR_HERE(Conv2d<>(seed(), 3, 4, 1, {.groups = 2}), "into 2 groups");
  EXPECT_ERROR_HERE(MaxPool1d<5>()(ones({1, 1, 4})), "smaller than this layer's window");
  EXPECT_ERROR_HERE(LSTM<>(seed(), 3, 4)(x, RecurrentState{x}), "has a cell");
  EXPECT_ERROR(EmbeddingBag<>(seed(), 5, 3)(arange(3), {.offsets = array({0, 4})}), "offsets");
  EXPECT_ERROR_HERE(dropout(x, seed(), 2), "from 0 to 1");
  EXPECT_ERROR_HERE(nn::Batches(Arrays({x, x.T()}), 1), "a row for each example");
  EXPECT_ERROR_HERE(optim::Adam{.beta1 = 1}.init(x), ".beta1");
  EXPECT_ERROR_HERE(optim::Adam().step(x, x, optim::Sgd().init(x)), "no moment like");
  EXPECT_ERROR_HERE(optim::Sgd().step(x, x.T(), optim::Sgd().init(x)), "{3,2}");
}

}  // namespace
}  // namespace cotan::test
