// The loss of a stack of LSTM cells with diagonal weights, which predicts each next character.
#include "task.hpp"

namespace gradbench {
namespace {

struct Network {
  Array layers;  // {layers, 2, 4, bits}: weights, then biases, for the four gates
  Array ends;    // {3, bits}: the input's weights, the output's weights, and the output's biases
};

struct Memory {
  Array hidden, cell;
};

/// The outputs of a layer for a whole sequence.
Array run_layer(const Array& layer, const Memory& start, const Array& sequence) {
  const auto gate = [&](int i, const Array& x) { return x * layer(0, i) + layer(1, i); };
  const auto step = [&](const Memory& memory, const Array& x) {
    const Array cell = memory.cell * ct::sigmoid(gate(0, x)) +
                       ct::sigmoid(gate(1, memory.hidden)) * ct::tanh(gate(3, memory.hidden));
    const Array hidden = ct::sigmoid(gate(2, x)) * ct::tanh(cell);
    return std::pair{Memory{hidden, cell}, hidden};
  };
  return ct::scan(step, start, sequence).second;
}

Array text_loss(const Network& network, const Array& state, const Array& text) {
  Array signal = text(slice(none, -1)) * network.ends(0);
  for (int i = 0; i < network.layers.shape(0); ++i)
    signal = run_layer(network.layers(i), {state(2 * i), state(2 * i + 1)}, signal);
  const Array scores = signal * network.ends(1) + network.ends(2);
  const Array normaliser = ct::log(2 + ct::sum(ct::exp(scores), 1, ct::keepdims));
  return ct::mean(text(slice(1, none)) * (normaliser - scores));
}

Array text_loss_gradient(const Network& network, const Array& state, const Array& text) {
  const Network slopes = ct::grad(text_loss)(network, state, text);
  return ct::append(slopes.layers, slopes.ends);
}

}  // namespace

Task lstm(std::string_view function, const Input& input) {
  if (function != "objective" && function != "jacobian") unknown_function(function);
  const Array text = input["sequence"];
  const Network network{input["main_params"].reshape({-1, 2, 4, text.shape(1)}),
                        input["extra_params"]};
  return Task(function == "objective" ? text_loss : text_loss_gradient, network, input["state"],
              text);
}

}  // namespace gradbench
