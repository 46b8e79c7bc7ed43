// GPT-2, with its sizes read from its folder, and text that it generates a token at a time.
#pragma once

#include <cotan/nn.hpp>

#include <filesystem>
#include <functional>

namespace gpt2 {

using Caches = std::vector<cotan::nn::KvCache>;

struct Model {
  cotan::nn::Embedding<> wte, wpe;  // of tokens and of positions; the first also gives the logits
  std::vector<cotan::nn::TransformerEncoderLayer<>> h;
  cotan::nn::LayerNorm<> ln_f;

  static Model load(const std::filesystem::path& folder);

  [[nodiscard]] Caches make_caches(std::int64_t capacity) const;
  // A row for each of a vector of tokens, which follow those in the caches and join them.
  cotan::Array logits(const cotan::Array& tokens, Caches& caches) const;
};

struct Sampling {
  double temperature = 0.8;  // 0 takes the likeliest token
  std::int64_t top_k = 40;
  std::int64_t seed = 0;
};

// Gives `count` new tokens to `emit`, or fewer if that returns false.
void generate(const Model& model, const std::vector<int>& prompt, std::int64_t count,
              const Sampling& sampling, const std::function<bool(int)>& emit);

}  // namespace gpt2
