// The plain update rule runs on each rank's shares, which lie along each array's longest axis.
#include "libraries/distributed/common.hpp"

#include <cotan/distributed/optimizer.hpp>

namespace cotan::distributed::impl {
namespace {

using Layouts = std::map<std::string, Sharded>;

Array at_least_one_axis(const Array& x) { return x.ndim() == 0 ? x.reshape({1}) : x; }

// Replaces each array that trains with this rank's share.
Layouts keep_shares(const Communicator& ranks, const detail::UpdateRule& rule, Parameters& model) {
  Layouts layouts;
  for (std::size_t i = 0; i < model.arrays.size(); ++i) {
    if (!detail::trains(rule, model, i)) continue;
    auto& [path, value] = model.arrays[i];
    const Array whole = at_least_one_axis(value);
    const auto longest = std::ranges::max_element(whole.shape()) - whole.shape().begin();
    Sharded& share = layouts[path];
    share = model.shards.contains(i) ? model.shards.at(i) : ranks.shard(whole, longest);
    require_own_share(ranks, share);
    value = share.local;
  }
  return layouts;
}

ShardedState sharded(const optim::State& state, const Layouts& layouts) {
  const auto lay_out = [&](const std::map<std::string, Array>& moments) {
    Layouts shares;
    for (const auto& [path, local] : moments)
      shares[path] = {local, layouts.at(path).axis, layouts.at(path).length};
    return shares;
  };
  return {state.step, lay_out(state.first_moments), lay_out(state.second_moments)};
}

std::map<std::string, Array> locals_of(const Layouts& moments, const Layouts& layouts) {
  std::map<std::string, Array> locals;
  for (const auto& [path, share] : moments) {
    if (!layouts.contains(path)) fail("this state has a moment for {}, which does not train", path);
    locals[path] = share.local;
  }
  return locals;
}

}  // namespace

ShardedState start(const Communicator& ranks, const detail::UpdateRule& rule, Parameters model) {
  const CallSite site(rule.location);
  const Layouts layouts = keep_shares(ranks, rule, model);
  return sharded(detail::start(rule, model), layouts);
}

detail::Leaves advance(const Communicator& ranks, const detail::UpdateRule& rule,
                       const Parameters& model, Parameters gradients, ShardedState& state) {
  const CallSite site(rule.location);
  Parameters shares = model;
  const Layouts layouts = keep_shares(ranks, rule, shares);
  for (std::size_t i = 0; i < std::min(model.arrays.size(), gradients.arrays.size()); ++i)
    if (gradients.arrays[i].second.shape() != model.arrays[i].second.shape())
      fail("the model's {} is {}, but its gradient is {}", model.arrays[i].first,
           to_string(spec_of(model.arrays[i].second)),
           to_string(spec_of(gradients.arrays[i].second)));
  (void)keep_shares(ranks, rule, gradients);

  optim::State local{state.step, locals_of(state.first_moments, layouts),
                     locals_of(state.second_moments, layouts)};
  detail::Leaves next = detail::advance(rule, shares, gradients, local);
  state = sharded(local, layouts);
  for (std::size_t i = 0; i < next.size(); ++i) {
    const auto& [path, old] = model.arrays[i];
    if (const auto found = layouts.find(path); found != layouts.end() && !model.shards.contains(i))
      next[i] =
          ranks.gather({next[i], found->second.axis, found->second.length}).reshape(old.shape());
  }
  return next;
}

}  // namespace cotan::distributed::impl
