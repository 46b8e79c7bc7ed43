// An optimiser whose state is spread over the ranks.
#pragma once

#include <cotan/distributed/communicator.hpp>
#include <cotan/optim.hpp>

namespace cotan::distributed {

/// As `optim::State`, with the same names in a checkpoint.
struct ShardedState {
  Array step;
  std::map<std::string, Sharded> first_moments = {}, second_moments = {};
};

namespace impl {

/// Lists a model's arrays, with each Sharded under its own path.
struct Parameters : detail::Parameters {
  std::map<std::size_t, Sharded> shards = {};  // by position

  template <class Tree>
  static Parameters of(const Tree& tree) {
    Parameters parameters;
    detail::walk<detail::Role::any>(tree, parameters, {});
    parameters.is_frozen.resize(parameters.arrays.size(), false);
    return parameters;
  }

  using detail::Parameters::claim;
  bool claim(const Sharded& part, const detail::Path& path) {
    shards[arrays.size()] = part;
    leaf(part.local, path);
    return true;
  }
};

ShardedState start(const Communicator& ranks, const detail::UpdateRule& rule, Parameters model);
detail::Leaves advance(const Communicator& ranks, const detail::UpdateRule& rule,
                       const Parameters& model, Parameters gradients, ShardedState& state);

}  // namespace impl

/// Each rank keeps the moments of its share of each array, and updates that share. The results are
/// then gathered, except those of arrays that are Sharded in the model too.
template <class Optimizer>
class ShardedOptimizer {
 public:
  ShardedOptimizer(Communicator ranks, Optimizer optimizer)
      : ranks_(ranks), optimizer_(std::move(optimizer)) {}

  template <class Model>
  [[nodiscard]] ShardedState init(const Model& model,
                                  Location location = Location::current()) const {
    return impl::start(ranks_, detail::rule_of(optimizer_, location), impl::Parameters::of(model));
  }

  /// The gradients are those of the whole loss, as `average` gives them.
  template <class Model>
  [[nodiscard]] std::pair<Model, ShardedState> step(Model model, const Model& gradients,
                                                    ShardedState state,
                                                    Location location = Location::current()) const {
    detail::Leaves next =
        impl::advance(ranks_, detail::rule_of(optimizer_, location), impl::Parameters::of(model),
                      impl::Parameters::of(gradients), state);
    detail::fill(next, model);
    return {std::move(model), std::move(state)};
  }

 private:
  Communicator ranks_;
  Optimizer optimizer_;
};

}  // namespace cotan::distributed
