// Optimisers, schedules and clipping. docs/training.md is the guide.
//
// An optimiser is a struct of settings, whose meanings and defaults are those of torch.optim.
// `init(model)` makes its State, and `step(model, gradients, state)` gives the next model and
// State.
#pragma once

#include <cotan/tree.hpp>

#include <functional>
#include <map>

namespace cotan {
namespace optim {

/// A learning rate: a number, a scalar Array, or a function of the steps taken so far.
class Schedule {
 public:
  template <std::convertible_to<Array> T>
  Schedule(const T& rate) : at_([value = Array(rate)](const Array&) { return value; }) {}
  template <std::invocable<Array> F>
    requires(!std::convertible_to<F, Array> && !std::same_as<F, Schedule>)
  Schedule(F at) : at_(std::move(at)) {}

  Array operator()(const Array& step) const { return at_(step); }

 private:
  std::function<Array(const Array&)> at_;
};

/// A straight line from `first` to `last`, where it then stays.
Schedule linear_schedule(double first, double last, std::int64_t steps,
                         Location location = Location::current());
/// Half a cosine from `first` down to `last`, where it then stays.
Schedule cosine_schedule(double first, double last, std::int64_t steps,
                         Location location = Location::current());
/// `first`, times `factor` over each `steps` steps.
Schedule exponential_schedule(double first, double factor, std::int64_t steps,
                              Location location = Location::current());
/// `first`, times `factor` at each of these steps.
Schedule step_schedule(double first, double factor, std::vector<std::int64_t> milestones);
/// Rises in a line to the first rate of `then`, which starts after `steps` steps.
Schedule with_warmup(std::int64_t steps, Schedule then, Location location = Location::current());

/// Chooses some of a model's arrays. By default, all.
class Mask {
 public:
  Mask() = default;
  /// Those whose path, such as "layers.0.bias", passes this test.
  template <std::predicate<const std::string&> F>
  Mask(F chooses) : chooses_(std::move(chooses)) {}

  /// From a tree like the model with a true or false scalar for each array, as
  /// `tree_map_with_path` makes.
  template <class Tree>
  [[nodiscard]] static Mask of(const Tree& flags, Location location = Location::current()) {
    const detail::NamedLeaves leaves = detail::named_leaves(flags);
    return of_leaves(leaves, location);
  }

  [[nodiscard]] bool has(const std::string& path) const { return !chooses_ || chooses_(path); }

 private:
  static Mask of_leaves(const detail::NamedLeaves& flags, Location location);

  std::function<bool(const std::string&)> chooses_;
};

/// What an optimiser remembers. It is a tree, and the moments go by the paths of their arrays.
struct State {
  Array step;  // an i32 scalar: how many have been taken
  std::map<std::string, Array> first_moments = {}, second_moments = {};
};

}  // namespace optim

namespace detail {

/// A visitor that lists a model's arrays, and marks those inside an `nn::Frozen`.
struct Parameters : NamedLeaves {
  std::vector<bool> is_frozen = {};

  template <class Tree>
  static Parameters of(const Tree& tree) {
    Parameters parameters;
    detail::walk<Role::any>(tree, parameters, {});
    parameters.is_frozen.resize(parameters.arrays.size(), false);
    return parameters;
  }

  template <class T>
  bool claim(const nn::Frozen<T>& part, const Path& path) {
    is_frozen.resize(arrays.size(), false);
    detail::walk<Role::any>(part, static_cast<NamedLeaves&>(*this), path);
    is_frozen.resize(arrays.size(), true);
    return true;
  }
};

/// The members of an optimiser, on top of its compiled `start` and `advance`.
#define COTAN_OPTIMIZER_MEMBERS                                                                 \
  template <class Model>                                                                        \
  [[nodiscard]] State init(const Model& model, Location location = Location::current()) const { \
    return detail::start(detail::rule_of(*this, location), detail::Parameters::of(model));      \
  }                                                                                             \
  template <class Model>                                                                        \
  [[nodiscard]] std::pair<Model, State> step(Model model, const Model& gradients, State state,  \
                                             Location location = Location::current()) const {   \
    detail::Leaves next =                                                                       \
        detail::advance(detail::rule_of(*this, location), detail::Parameters::of(model),        \
                        detail::Parameters::of(gradients), state);                              \
    detail::fill(next, model);                                                                  \
    return {std::move(model), std::move(state)};                                                \
  }

/// One array, as a step changes it.
struct Update {
  Array value, gradient, first_moment, second_moment;
  Array rate, step;  // the first step is 1
  bool decays;
};

struct UpdateRule {
  std::function<void(Update&)> apply;
  bool has_first_moment, has_second_moment;
  const optim::Schedule& rate;
  const optim::Mask &trains, &decays;
  Location location;
};

bool trains(const UpdateRule& rule, const Parameters& model, std::size_t position);
optim::State start(const UpdateRule& rule, const Parameters& model);
Leaves advance(const UpdateRule& rule, const Parameters& model, const Parameters& gradients,
               optim::State& state);

}  // namespace detail

namespace optim {
struct Sgd;
struct RmsProp;
struct Adam;
struct AdamW;
}  // namespace optim

namespace detail {
UpdateRule rule_of(const optim::Sgd& optimizer, Location location);
UpdateRule rule_of(const optim::RmsProp& optimizer, Location location);
UpdateRule rule_of(const optim::Adam& optimizer, Location location);
UpdateRule rule_of(const optim::AdamW& optimizer, Location location);

Array global_norm(std::span<const Array> leaves, Location location);
Leaves clip_by_global_norm(std::span<const Array> leaves, const Operand& most);
Array clip_magnitude(const Array& leaf, const Operand& most);
}  // namespace detail

namespace optim {

// In each, `trains` chooses the arrays that change, and `decays` those that `weight_decay` is for.

/// Stochastic gradient descent, with optional momentum.
struct Sgd {
  detail::NamedOnly named_only = {};
  Schedule rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  Mask trains = {}, decays = {};

  COTAN_OPTIMIZER_MEMBERS
};

/// Divides each step by the root of a running mean of the gradient's square.
struct RmsProp {
  detail::NamedOnly named_only = {};
  Schedule rate = 1e-2;
  double alpha = 0.99, eps = 1e-8;
  double momentum = 0;
  double weight_decay = 0;
  Mask trains = {}, decays = {};

  COTAN_OPTIMIZER_MEMBERS
};

/// Steps along a running mean of the gradient, divided by the root of that of its square.
struct Adam {
  detail::NamedOnly named_only = {};
  Schedule rate = 1e-3;
  double beta1 = 0.9, beta2 = 0.999, eps = 1e-8;
  double weight_decay = 0;  // added to the gradient
  Mask trains = {}, decays = {};

  COTAN_OPTIMIZER_MEMBERS
};

/// Adam, with weight decay kept apart from the gradient.
struct AdamW {
  detail::NamedOnly named_only = {};
  Schedule rate = 1e-3;
  double beta1 = 0.9, beta2 = 0.999, eps = 1e-8;
  double weight_decay = 1e-2;  // shrinks the weights directly
  Mask trains = {}, decays = {};

  COTAN_OPTIMIZER_MEMBERS
};

#undef COTAN_OPTIMIZER_MEMBERS

/// The root of the sum of the squares of all the elements of a tree.
template <class Tree>
Array global_norm(const Tree& tree, Location location = Location::current()) {
  return detail::global_norm(tree_leaves(tree), location);
}

/// `gradients`, scaled down if their global norm is above `most`.
template <class Tree>
[[nodiscard]] Tree clip_by_global_norm(Tree gradients, Operand most) {
  detail::Leaves clipped = detail::clip_by_global_norm(tree_leaves(gradients), most);
  detail::fill(clipped, gradients);
  return gradients;
}

/// `gradients`, with each element between `-most` and `most`.
template <class Tree>
[[nodiscard]] Tree clip_by_value(const Tree& gradients, Operand most) {
  return tree_map([&](const Array& leaf) { return detail::clip_magnitude(leaf, most); }, gradients);
}

}  // namespace optim
}  // namespace cotan
