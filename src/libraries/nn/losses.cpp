#include "libraries/nn/checks.hpp"

#include <cotan/detail/choices.hpp>
#include <cotan/nn/losses.hpp>

namespace cotan::nn {

using namespace detail::layers;

namespace {

Array reduced(In losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? sum(losses) : mean(losses);
}

Array in_shape(std::string_view op, const Shape& wanted, In predictions, In targets) {
  Array fitted = detail::conformed(op, targets, wanted);
  if (fitted.shape() != wanted)
    reject("{} of {} needs targets of shape {}, not {}", op, type_of(predictions),
           to_string(wanted), type_of(targets));
  return fitted;
}

Array elementwise_loss(std::string_view op, const Operand& predictions, const Operand& targets,
                       Reduction reduction, detail::FunctionRef<Array(In, In)> loss) {
  const Entered entered(predictions);
  const Array& x = predictions.array;
  return reduced(loss(at_least_f32(x), in_shape(op, x.shape(), x, targets.array)), reduction);
}

// A class of probability 0 adds nothing, even where its logarithm is -inf.
Array weighted_sum(In logarithms, In weights) {
  return sum(weights * where(weights == 0 && isinf(logarithms), 0, logarithms), -1);
}

Array class_loss(std::string_view op, In logarithms, Array targets, const LabelOptions& options) {
  const Dim classes = logarithms.shape(-1);
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1))
    reject("{} needs a label_smoothing from 0 to 1, not {}", op, smoothing);
  const bool has_weights = options.weight.has_value();
  if (has_weights && options.weight.shape() != Shape{classes})
    reject("{} needs a .weight for each of {} classes, not {}", op, to_string(classes),
           type_of(options.weight));
  const Array weights = has_weights ? options.weight : ones(classes, logarithms.dtype());

  if (is_floating(targets.dtype())) {
    targets = in_shape(op, logarithms.shape(), logarithms, targets);
    const Array smoothed = (1 - smoothing) * targets + smoothing / classes;
    return reduced(-weighted_sum(logarithms, smoothed * weights), options.reduction);
  }
  require_integers(op, targets);
  targets = in_shape(op, with_last(logarithms.shape(), 1, {}), logarithms, targets);
  const Array is_ignored =
      options.ignore_index ? targets.astype(i64) == *options.ignore_index : Array(false);
  const Array labels = detail::checked_choice(where(is_ignored, 0, targets), classes,
                                              detail::Choice::label, options.mode);
  const Array counts = !is_ignored && labels >= 0;

  const IndexOptions checked{.mode = OutOfRange::clip};
  const Array shares = where(
      counts, has_weights ? weights.at(labels).get(checked) : scalar(1, logarithms.dtype()), 0);
  Array losses =
      -shares * squeeze(take_along_axis(logarithms, expand_dims(labels, -1), -1, checked), -1);
  if (smoothing > 0)
    losses = (1 - smoothing) * losses - smoothing / classes * weighted_sum(logarithms, weights);
  losses = where(counts, losses, 0);
  return options.reduction == Reduction::mean ? sum(losses) / sum(shares)
                                              : reduced(losses, options.reduction);
}

void require_classes(std::string_view op, In scores) {
  if (scores.ndim() == 0 || scores.shape(-1) == 0)
    reject("{} needs classes along the last axis, not {}", op, type_of(scores));
}

}  // namespace

Array cross_entropy(Operand logits, Operand targets, const LabelOptions& options) {
  const Entered entered(logits);
  require_classes("cross_entropy", logits.array);
  return class_loss("cross_entropy", log_softmax(at_least_f32(logits.array)), targets.array,
                    options);
}

Array nll_loss(Operand log_probabilities, Operand targets, const LabelOptions& options) {
  const Entered entered(log_probabilities);
  require_classes("nll_loss", log_probabilities.array);
  return class_loss("nll_loss", at_least_f32(log_probabilities.array), targets.array, options);
}

Array binary_cross_entropy_with_logits(Operand logits, Operand targets,
                                       const LossOptions& options) {
  return elementwise_loss("binary_cross_entropy_with_logits", logits, targets, options.reduction,
                          [](In z, In y) {
                            const Array chance = y.astype(promote_types(y.dtype(), z.dtype()));
                            return chance * softplus(-z) + (1 - chance) * softplus(z);
                          });
}

Array mse_loss(Operand predictions, Operand targets, const LossOptions& options) {
  return elementwise_loss("mse_loss", predictions, targets, options.reduction,
                          [](In x, In y) { return square(x - y); });
}

Array l1_loss(Operand predictions, Operand targets, const LossOptions& options) {
  return elementwise_loss("l1_loss", predictions, targets, options.reduction,
                          [](In x, In y) { return abs(x - y); });
}

Array huber_loss(Operand predictions, Operand targets, const HuberOptions& options) {
  return elementwise_loss("huber_loss", predictions, targets, options.reduction, [&](In x, In y) {
    const double delta = options.delta;
    if (!(delta > 0)) reject("huber_loss needs a delta above 0, not {}", delta);
    return where(abs(x - y) < delta, square(x - y) / 2, delta * (abs(x - y) - delta / 2));
  });
}

Array kl_div(Operand log_probabilities, Operand probabilities, const LossOptions& options) {
  return elementwise_loss("kl_div", log_probabilities, probabilities, options.reduction,
                          [](In logarithms, In p) {
                            require_classes("kl_div", logarithms);
                            return sum(xlogy(p, p), -1) - weighted_sum(logarithms, p);
                          });
}

}  // namespace cotan::nn
