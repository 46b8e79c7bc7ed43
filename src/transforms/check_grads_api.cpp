// check_grads: each derivative against a central difference of the one below it, along a random
// direction in one leaf at a time, so that a failure can say which.
#include "transforms/boundary.hpp"
#include "transforms/differentiate.hpp"

#include <cotan/jvp.hpp>

#include <algorithm>
#include <cmath>

namespace cotan::detail {
namespace {

using Span = std::span<const Array>;
using Numbers64 = std::vector<double>;

double dot_product(const Array& a, const Numbers64& b) {
  const Numbers64 values = a.to_vector<double>();
  double total = 0;
  for (std::size_t i = 0; i < b.size(); ++i) total += values[i] * b[i];
  return total;
}

// A function of the primals to check: the user's, or one of its derivatives.
struct Subject {
  TracedFunction function;
  std::vector<std::string> outputs;  // their names
  int order = 1;                     // of the derivative that this is about to have checked
};

class GradientCheck {
 public:
  GradientCheck(const Trees& primals, Span results, const CheckGradsOptions& options)
      : primals_(leaves_of(primals)), options_(options) {
    for (std::size_t a = 0; a < primals.size(); ++a)
      for (std::size_t i = 0; i < primals[a].leaves.size(); ++i)
        inputs_.push_back(leaf_name(argument_name(a), primals[a], i));
    const auto is_narrow = [](const Array& x) { return computed_in(spec_of(x).dtype) == f32; };
    const bool narrow =
        std::ranges::any_of(primals_, is_narrow) || std::ranges::any_of(results, is_narrow);
    step_ = options.step.value_or(narrow ? 4e-3 : 1e-5);
    tolerance_ = options.tolerance.value_or(narrow ? 1e-2 : 1e-5);
  }

  void run(const Subject& subject, int last_order) {
    const Arrays directions = random_like(primals_);
    const Arrays weights = random_like(subject.function(primals_));
    const auto forward = [&](Span point, Span along) {
      Dual dual = push_forward(subject.function, point, along);
      for (std::size_t o = 0; o < dual.primals.size(); ++o)
        if (!dual.tangents[o].has_value()) dual.tangents[o] = zeros_of(spec_of(dual.primals[o]));
      return dual.tangents;
    };
    const auto reverse = [&](Span point) {
      return Linearization(subject.function, point).pull_back(weights);
    };

    std::optional<Linearization> linear;
    if (options_.reverse) linear.emplace(subject.function, primals_);
    for (std::size_t i = 0; i < primals_.size(); ++i) {
      const std::vector<Numbers64> expected = difference(subject, i, directions[i]);
      const Arrays tangents = options_.forward ? forward(primals_, only(i, directions)) : Arrays();
      for (std::size_t o = 0; o < weights.size(); ++o) {
        if (!is_floating(spec_of(weights[o]).dtype)) continue;
        if (options_.forward) {
          const Numbers64 actual = tangents[o].to_vector<double>();
          for (std::size_t e = 0; e < actual.size(); ++e)
            compare(subject, "forward", o, i, actual[e], expected[o][e]);
        }
        if (options_.reverse) {
          const Array cotangent = linear->pull_back(only(o, weights))[i];
          compare(subject, "reverse", o, i,
                  dot_product(cotangent, directions[i].to_vector<double>()),
                  dot_product(weights[o], expected[o]));
        }
      }
    }

    if (subject.order == last_order) return;
    if (options_.forward) {
      const auto derivative = [&](Span point) { return forward(point, directions); };
      run({derivative, prefixed("the tangent of ", subject.outputs), subject.order + 1},
          last_order);
    }
    if (options_.reverse)
      run({reverse, prefixed("the cotangent of ", inputs_), subject.order + 1}, last_order);
  }

 private:
  static std::vector<std::string> prefixed(std::string_view prefix,
                                           std::vector<std::string> names) {
    for (std::string& name : names) name.insert(0, prefix);
    return names;
  }

  static Arrays only(std::size_t kept, Arrays arrays) {
    for (std::size_t i = 0; i < arrays.size(); ++i)
      if (i != kept) arrays[i] = zeros_of(spec_of(arrays[i]));
    return arrays;
  }

  // Sizes are from 0.5 to 1, so that no element's error is hidden. Every run draws the same.
  Arrays random_like(Span arrays) {
    Arrays drawn;
    for (const Array& like : arrays) {
      Numbers64 values(static_cast<std::size_t>(like.size().value()));
      for (double& value : values) {
        state_ = state_ * 6364136223846793005U + 1442695040888963407U;
        const double uniform = static_cast<double>(state_ >> 11U) * 0x1p-53 - 0.5;
        value = is_floating(spec_of(like).dtype) ? uniform + std::copysign(0.5, uniform) : 0;
      }
      const DefaultDevice device(like);
      drawn.push_back(convert_to(array(values, shape_of(like)), spec_of(like)));
    }
    return drawn;
  }

  [[nodiscard]] std::vector<Numbers64> difference(const Subject& subject, std::size_t input,
                                                  const Array& direction) const {
    const auto shifted = [&](double distance) {
      Arrays point = primals_;
      point[input] += distance * direction;
      return subject.function(point);
    };
    const Arrays above = shifted(step_), below = shifted(-step_);
    std::vector<Numbers64> slopes;
    for (std::size_t o = 0; o < above.size(); ++o)
      slopes.push_back(
          ((cast(above[o], f64) - cast(below[o], f64)) / (2 * step_)).to_vector<double>());
    return slopes;
  }

  void compare(const Subject& subject, std::string_view mode, std::size_t output, std::size_t input,
               double actual, double expected) const {
    if (std::isfinite(expected) &&
        std::abs(actual - expected) <= tolerance_ * (1 + std::abs(expected)))
      return;
    fail(
        "check_grads failed at order {}: along a random direction, the {} derivative of {} in {} "
        "is {:.9g}, and a finite difference gives {:.9g}",
        subject.order, mode, subject.outputs[output], inputs_[input], actual, expected);
  }

  Arrays primals_;
  std::vector<std::string> inputs_;  // their names
  CheckGradsOptions options_;
  double step_, tolerance_;
  std::uint64_t state_ = 1;
};

}  // namespace

void check_grads_of_trees(TreeFunction f, const Trees& primals, int order,
                          const CheckGradsOptions& options, Location location) {
  const CallSite site(location);
  if (order < 1) fail("check_grads needs an order of at least 1, not {}", order);
  if (!options.forward && !options.reverse) fail("check_grads needs .forward or .reverse");
  for (std::size_t i = 0; i < primals.size(); ++i)
    require_floats("check_grads", argument_name(i), primals[i]);

  const DefaultDevice device(leaves_of(primals));
  const UserFunction function("check_grads", f, primals, location);
  const Arrays results = function(leaves_of(primals));
  Subject subject{function, {}};
  for (std::size_t i = 0; i < results.size(); ++i)
    subject.outputs.push_back(leaf_name("the result", function.results()[0], i));
  GradientCheck(primals, results, options).run(subject, order);
}

}  // namespace cotan::detail
