// GRU and LSTM. Their input is any batch axes, time and features, as with PyTorch's batch_first.
#pragma once

#include <cotan/detail/layer.hpp>

#include <map>

namespace cotan {
namespace nn {

struct RecurrentOptions {
  detail::NamedOnly named_only = {};
  std::int64_t num_layers = 1;
  bool bias = true;
};

/// Each array has an entry for each layer and direction, then the batch, and then the features.
struct RecurrentState {
  Array hidden;
  std::optional<Array> cell = {};  // of an LSTM
};

/// What a recurrent layer returns.
template <class Output = Array>
struct Recurred {
  Output output;         // the last layer's, at each time
  RecurrentState state;  // after the last
};

}  // namespace nn

namespace detail {

struct Cell {
  bool is_lstm, is_bidirectional;
};

class RecurrentLayer : public Configured<2, nn::RecurrentOptions> {
 public:
  std::map<std::string, Array> weights;  // "weight_ih_l0", "bias_hh_l1_reverse" and so on

  auto fields() { return std::tie(weights, settings_); }
  static constexpr const char* field_names[] = {"", "settings"};

 protected:
  void make_weights(Cell cell, const Key& key);
  [[nodiscard]] nn::Recurred<> run(Cell cell, const Operand& x,
                                   const std::optional<nn::RecurrentState>& start) const;
};

template <Cell cell>
struct WithCell : RecurrentLayer {
  void initialize(const Key& key) { make_weights(cell, key); }
};

template <Cell cell, std::int64_t In, std::int64_t Hidden>
struct Recurrent : Sized<WithCell<cell>, In, Hidden> {
  using Sized<WithCell<cell>, In, Hidden>::Sized;

  /// The state starts as zeros unless one is given.
  [[nodiscard]] nn::Recurred<> operator()(
      Operand x, const std::optional<nn::RecurrentState>& start = {}) const {
    return this->run(cell, x, start);
  }
  template <Extent... Ds>
    requires(In != nn::dynamic)
  [[nodiscard]] auto operator()(const Tensor<Ds...>& x,
                                const std::optional<nn::RecurrentState>& start = {},
                                Location at = Location::current()) const {
    constexpr std::int64_t width = (cell.is_bidirectional ? 2 : 1) * Hidden;
    const nn::Recurred<> result = this->run(cell, {x, at}, start);
    auto output =
        detail::layer_result<detail::with_features<In, width, Ds...>()>(result.output, at);
    return nn::Recurred<decltype(output)>{output, result.state};
  }
};

}  // namespace detail

namespace nn {

/// Gated recurrent units and long short-term memory, from `In` features to `Hidden`.
template <std::int64_t In = dynamic, std::int64_t Hidden = dynamic>
using GRU = detail::Recurrent<detail::Cell{false, false}, In, Hidden>;
template <std::int64_t In = dynamic, std::int64_t Hidden = dynamic>
using LSTM = detail::Recurrent<detail::Cell{true, false}, In, Hidden>;

/// These also run backwards in time, and give the features of both directions side by side.
template <std::int64_t In = dynamic, std::int64_t Hidden = dynamic>
using BiGRU = detail::Recurrent<detail::Cell{false, true}, In, Hidden>;
template <std::int64_t In = dynamic, std::int64_t Hidden = dynamic>
using BiLSTM = detail::Recurrent<detail::Cell{true, true}, In, Hidden>;

}  // namespace nn
}  // namespace cotan
