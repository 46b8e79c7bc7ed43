// The pretrained examples, against what tools/make_model_references.py recorded of PyTorch.
// COTAN_MODELS is the folder that `./dev models` fills.
#include "gpt2/model.hpp"
#include "gpt2/tokenizer.hpp"
#include "nn/checks.hpp"
#include "resnet/image.hpp"

#include <fstream>

namespace cotan::test {
namespace {

Array recorded(std::string_view name) {
  return io::load(COTAN_SOURCE_DIR "/tests/models/references.safetensors", name);
}

std::string recorded_text(std::string_view name) {
  const std::vector bytes = recorded(name).to_vector<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

double largest_error(const Array& found, std::string_view name) {
  return value(max(abs(found - recorded(name))));
}

class Pretrained : public testing::Test {
 protected:
  void SetUp() override {
    if (!exists(gpt2_folder / "model.safetensors") || !exists(resnet_folder / "model.safetensors"))
      GTEST_SKIP() << "fetch the models with ./dev models, and set COTAN_MODELS to their folder";
  }

  const std::filesystem::path root =
      std::getenv("COTAN_MODELS") != nullptr ? std::getenv("COTAN_MODELS") : "";
  const std::filesystem::path gpt2_folder = root / "gpt2",
                              resnet_folder = root / "resnet18.a1_in1k";
};

TEST_F(Pretrained, Gpt2HasTheSameTokens) {
  const gpt2::Tokenizer tokenizer(gpt2_folder);
  const std::vector tokens = tokenizer.encode(recorded_text("awkward_text"));
  EXPECT_EQ(tokens, recorded("awkward_tokens").to_vector<int>());
  std::string text;
  for (const int token : tokens) text += tokenizer.decode(token);
  EXPECT_EQ(text, recorded_text("awkward_text"));
  EXPECT_ERROR(tokenizer.encode("caf\xe9"), "UTF-8");
  EXPECT_ERROR(gpt2::Tokenizer(resnet_folder), "vocab.json");
  EXPECT_ERROR(gpt2::Model::load(resnet_folder), "config.json");
}

TEST_F(Pretrained, Gpt2HasTheSameLogitsAndGreedyText) {
  const gpt2::Tokenizer tokenizer(gpt2_folder);
  const auto model = gpt2::Model::load(gpt2_folder);
  const std::vector prompt = tokenizer.encode(recorded_text("prompt"));
  const auto logits = jit([](const gpt2::Model& m, gpt2::Caches caches, const Array& tokens) {
    return m.logits(tokens, caches);
  });
  EXPECT_LT(largest_error(logits(model, model.make_caches(16), prompt)(all, slice(0, none, 100)),
                          "every_100th_logit"),
            1e-3);

  const auto text_from = [&](const gpt2::Sampling& sampling, int count) {
    std::string text;
    std::optional<std::int64_t> compiles;
    gpt2::generate(model, prompt, 50, sampling, [&](int token) {
      text += tokenizer.decode(token);
      EXPECT_EQ(detail::counters().compiles, compiles.value_or(detail::counters().compiles));
      compiles = detail::counters().compiles;
      return --count > 0;
    });
    return text;
  };
  EXPECT_EQ(text_from({.temperature = 0}, 50), recorded_text("greedy_text"));
  EXPECT_EQ(text_from({.seed = 1}, 5), text_from({.seed = 1}, 5));
  EXPECT_NE(text_from({.seed = 1}, 5), text_from({.seed = 2}, 5));
  EXPECT_ERROR(gpt2::generate(model, prompt, 1020, {}, {}), "1024 positions");
  EXPECT_ERROR(gpt2::generate(model, {50257}, 50, {}, {}), "the token 50257");
}

TEST_F(Pretrained, ResNetHasTheSameLogits) {
  const Array waves = sin(square(arange(3 * 224 * 224, f64)) * 1e-5).astype(f32);
  EXPECT_LT(
      largest_error(resnet::load(resnet_folder)(resnet::Image(waves.reshape({1, 3, 224, 224}))),
                    "logits_of_waves"),
      1e-3);
  EXPECT_ERROR(resnet::load(gpt2_folder), R"(missing: "conv1.weight")");
}

// Pillow rounds to a level after scaling each axis, and a level is 0.0175 here.
TEST(Pictures, ArePreparedAsTimmDoesIt) {
  const TemporaryFolder folder;
  std::ofstream file(folder.path / "a.ppm", std::ios::binary);
  file << "P6 451 300 255\n";
  for (int i = 0; i < 300 * 451 * 3; ++i)
    file.put(static_cast<char>((i / 3 / 451 * (i % 3 + 1) + 2 * (i / 3 % 451)) % 160 + 48));
  file.close();
  const Array image = resnet::prepare(resnet::read_picture(folder.path / "a.ppm"));
  EXPECT_LT(largest_error(image(0, all, slice(0, none, 9), slice(0, none, 9)),
                          "every_9th_prepared_pixel"),
            0.02);
  EXPECT_ERROR(resnet::read_picture(folder.path / "b.ppm"), "b.ppm");
}

}  // namespace
}  // namespace cotan::test
