// Losses, with the names and meanings of torch.nn.functional. Classes lie along the last axis.
#pragma once

#include <cotan/index.hpp>

namespace cotan::nn {

/// How the examples' losses are joined. `none` gives each.
enum class Reduction : std::uint8_t { mean, sum, none };

struct LossOptions {
  detail::NamedOnly named_only = {};
  Reduction reduction = Reduction::mean;
};

struct LabelOptions {
  detail::NamedOnly named_only = {};
  Array weight = {};                              // for each class; a mean divides by their sum
  std::optional<std::int64_t> ignore_index = {};  // a label that counts for nothing
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
  /// For a label out of range. `clip` takes the nearest class, and spares a GPU the wait for a
  /// check. `drop` ignores it.
  OutOfRange mode = OutOfRange::error;
};

/// Of integer labels, one for each row of `logits`, or of probabilities with their shape.
Array cross_entropy(Operand logits, Operand targets, const LabelOptions& options = {});
/// The same, given the logarithms of probabilities.
Array nll_loss(Operand log_probabilities, Operand targets, const LabelOptions& options = {});

// In these, the two arrays must have one shape, as broadcasting is nearly always a mistake here.

/// Of probabilities in `targets`, against `sigmoid(logits)`.
Array binary_cross_entropy_with_logits(Operand logits, Operand targets,
                                       const LossOptions& options = {});
/// The squared error, and the absolute one.
Array mse_loss(Operand predictions, Operand targets, const LossOptions& options = {});
Array l1_loss(Operand predictions, Operand targets, const LossOptions& options = {});

struct HuberOptions {
  detail::NamedOnly named_only = {};
  Reduction reduction = Reduction::mean;
  double delta = 1;
};
/// Half the squared error up to `delta`, and linear beyond.
Array huber_loss(Operand predictions, Operand targets, const HuberOptions& options = {});
/// The divergence of each row from that of `probabilities`, so a mean is PyTorch's "batchmean".
Array kl_div(Operand log_probabilities, Operand probabilities, const LossOptions& options = {});

}  // namespace cotan::nn
