// The inputs of all times are projected in one product, so a step multiplies only its state.
#include "libraries/nn/checks.hpp"

#include <cotan/nn/linear.hpp>
#include <cotan/nn/recurrent.hpp>

namespace cotan::detail {
namespace layers {
namespace {

using nn::RecurrentState;

std::string_view name_of(Cell cell) { return cell.is_lstm ? "LSTM" : "GRU"; }
int directions_of(Cell cell) { return cell.is_bidirectional ? 2 : 1; }

std::string suffix_for(std::int64_t layer, int direction) {
  return fmt::format("_l{}{}", layer, direction == 1 ? "_reverse" : "");
}

RecurrentState lstm_step(const RecurrentState& now, In from_input, In from_state) {
  const auto [admit, keep, news, show] = split<4>(from_input + from_state, -1);
  const Array cell = sigmoid(keep) * *now.cell + sigmoid(admit) * tanh(news);
  return {sigmoid(show) * tanh(cell), cell};
}

RecurrentState gru_step(const RecurrentState& now, In from_input, In from_state) {
  const auto [reset, keep, news] = split<3>(from_input, -1);
  const auto [state_reset, state_keep, state_news] = split<3>(from_state, -1);
  const Array candidate = tanh(news + sigmoid(reset + state_reset) * state_news);
  return {candidate + sigmoid(keep + state_keep) * (now.hidden - candidate)};
}

RecurrentState checked_start(Cell cell, const std::optional<RecurrentState>& given,
                             const Shape& shape, DType dtype) {
  if (!given)
    return {zeros(shape, dtype), cell.is_lstm ? std::optional(zeros(shape, dtype)) : std::nullopt};
  if (given->cell.has_value() != cell.is_lstm)
    reject("the state of an LSTM has a cell, and that of a GRU has none");
  return tree_map(
      [&](Array part) {
        part = conformed(name_of(cell), part, shape);
        if (part.shape() != shape)
          reject("{} needs a state of shape {}, not {}", name_of(cell), to_string(shape),
                 type_of(part));
        return part.astype(dtype);
      },
      *given);
}

}  // namespace
}  // namespace layers

using namespace layers;

void RecurrentLayer::make_weights(Cell cell, const Key& key) {
  const auto [inputs, hidden] = sizes();
  require_positive(name_of(cell), std::array{inputs, hidden, options().num_layers});
  const std::int64_t gates = (cell.is_lstm ? 4 : 3) * hidden;
  weights.clear();
  for (std::int64_t layer = 0; layer < options().num_layers; ++layer)
    for (int direction = 0; direction < directions_of(cell); ++direction) {
      const auto make = [&](const char* name, const Shape& shape) {
        const Key own = random::fold_in(key, weights.size());
        weights[name + suffix_for(layer, direction)] = usual_weights(own, shape, sizes()[1]);
      };
      make("weight_ih", {gates, layer == 0 ? inputs : directions_of(cell) * hidden});
      make("weight_hh", {gates, hidden});
      if (options().bias) make("bias_ih", gates);
      if (options().bias) make("bias_hh", gates);
    }
}

nn::Recurred<> RecurrentLayer::run(Cell cell, const Operand& x,
                                   const std::optional<RecurrentState>& start) const {
  const Entered entered(x);
  require_ready(name_of(cell), !weights.empty());
  require_size(name_of(cell), x.array, 2, -1, sizes()[0]);
  Shape shape = with_last(x.array.shape(), 2, sizes()[1]);
  shape.insert(0, options().num_layers * directions_of(cell));
  const RecurrentState first = checked_start(
      cell, start, shape, promote_types(x.array.dtype(), weights.begin()->second.dtype()));

  Array sequence = moveaxis(x, -2, 0);
  std::vector<Array> hiddens, cells;
  for (std::int64_t layer = 0; layer < options().num_layers; ++layer) {
    std::vector<Array> outputs;
    for (int direction = 0; direction < directions_of(cell); ++direction) {
      const auto project = [&](In input, const std::string& side) {
        const auto part = [&](const char* kind) {
          const auto found = weights.find(kind + side + suffix_for(layer, direction));
          return found != weights.end() ? std::optional(found->second) : std::nullopt;
        };
        return nn::linear(input, part("weight_").value_or(Array()), part("bias_"));
      };
      const auto step = [&](const RecurrentState& now, In from_input) {
        const RecurrentState next =
            (cell.is_lstm ? lstm_step : gru_step)(now, from_input, project(now.hidden, "hh"));
        return std::pair{next, next.hidden};
      };
      const RecurrentState own =
          tree_map([&](In all_layers) { return all_layers(hiddens.size()); }, first);
      const auto [last, output] =
          scan(step, own, project(sequence, "ih"), {.reverse = direction == 1});
      outputs.push_back(output);
      hiddens.push_back(last.hidden);
      if (last.cell) cells.push_back(*last.cell);
    }
    sequence = outputs.size() == 1 ? outputs[0] : concatenate(outputs, -1);
  }
  return {moveaxis(sequence, 0, -2),
          {stack(hiddens), cells.empty() ? std::nullopt : std::optional(stack(cells))}};
}

}  // namespace cotan::detail
