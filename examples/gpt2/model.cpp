#include "model.hpp"

#include "files.hpp"

#include <cotan/io.hpp>

namespace gpt2 {
namespace {

namespace ct = cotan;
namespace nn = cotan::nn;
using ct::Array;

// GPT-2's block is PyTorch's TransformerEncoderLayer under other names. Its files also hold each
// causal mask, and may hold a copy of the tied embedding.
std::string path_for(std::string name) {
  if (name.ends_with(".attn.bias") || name.ends_with(".masked_bias") || name == "lm_head.weight")
    return "";
  for (const auto& [theirs, ours] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"transformer.", ""},
           {"attn.c_attn.", "self_attn.in_proj_"},
           {"attn.c_proj", "self_attn.out_proj"},
           {"mlp.c_fc", "linear1"},
           {"mlp.c_proj", "linear2"},
           {"ln_1", "norm1"},
           {"ln_2", "norm2"}})
    if (const std::size_t at = name.find(theirs); at != std::string::npos)
      name.replace(at, theirs.size(), ours);
  return name;
}

Caches read_tokens(const Model& model, Caches caches, const Array& tokens) {
  (void)model.logits(tokens, caches);
  return caches;
}

std::pair<Array, Caches> next_token(const Model& model, Caches caches, const Array& token,
                                    const ct::Key& key, double temperature, std::int64_t top_k) {
  const Array logits = model.logits(token(ct::none), caches)(0);
  if (temperature == 0) return {ct::argmax(logits), caches};
  const auto [best, tokens] = ct::top_k(logits, std::min(top_k, logits.size().value()));
  const ct::Key own = ct::random::fold_in(key, caches[0].length);
  return {tokens(ct::random::categorical(own, best / temperature)), caches};
}

}  // namespace

Model Model::load(const std::filesystem::path& folder) {
  const Config config = read_config(folder);
  if (config.layers < 1 || config.layers > 1000) throw ct::Error("n_layer must be from 1 to 1000");
  const nn::TransformerEncoderLayer<> block(
      config.width, config.heads, 4 * config.width,
      {.activation = nn::gelu_tanh, .eps = config.eps, .norm_first = true});
  // A skeleton holds no weights, so they are never in memory twice.
  Model model = nn::skeleton(Model{
      nn::Embedding<>(config.tokens, config.width), nn::Embedding<>(config.positions, config.width),
      std::vector(config.layers, block), nn::LayerNorm<>(config.width, {.eps = config.eps})});
  const auto is_in_a_block = [](const std::string& path) { return path.starts_with("h."); };
  ct::io::load_into(folder, model, {.rename = path_for, .transpose = is_in_a_block});
  return model;
}

Caches Model::make_caches(std::int64_t capacity) const {
  Caches caches;
  for (const auto& block : h) caches.push_back(block.self_attn.make_cache({}, capacity));
  return caches;
}

Array Model::logits(const Array& tokens, Caches& caches) const {
  Array x = wte(tokens) + wpe(caches[0].length + ct::arange(tokens.size()));
  for (std::size_t i = 0; i < h.size(); ++i) x = h[i].extend(x, caches[i]);
  return wte.attend(ln_f(x));
}

void generate(const Model& model, const std::vector<int>& prompt, std::int64_t count,
              const Sampling& sampling, const std::function<bool(int)>& emit) {
  const std::int64_t most = model.wpe.weight.shape(0), known = std::ssize(prompt) - 1;
  if (prompt.empty() || count < 0 || count > most - known)
    throw ct::Error("a prompt of " + std::to_string(prompt.size()) + " tokens and " +
                    std::to_string(count) + " more do not fit in this model's " +
                    std::to_string(most) + " positions");
  if (!(sampling.temperature >= 0) || sampling.top_k < 1)
    throw ct::Error("sampling needs a temperature of at least 0, and a top_k of at least 1");

  // The prompt's last token takes the path of the new ones, so all is compiled before the first.
  static const auto read = ct::jit(read_tokens);
  static const auto step = ct::jit(next_token);
  const Array tokens = ct::array(prompt);
  Caches caches = model.make_caches(known + count);
  if (known > 0) caches = read(model, std::move(caches), tokens(ct::slice(0, known)));
  const ct::Key key = ct::random::key(sampling.seed);
  Array token = tokens(-1);
  for (std::int64_t i = 0; i < count; ++i) {
    // Moved in, the caches are updated in place.
    auto next = step(model, std::move(caches), token, key, sampling.temperature, sampling.top_k);
    token = next.first;
    caches = std::move(next.second);
    if (!emit(token.item<int>())) return;
  }
}

}  // namespace gpt2
