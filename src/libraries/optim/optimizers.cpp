// Each update is elementwise, so under jit it fuses into one pass over each array, in place.
#include <cotan/detail/extents.hpp>
#include <cotan/elementwise.hpp>
#include <cotan/optim.hpp>

#include <fmt/core.h>

#include <cmath>

namespace cotan::detail {
namespace {

void require_below(std::string_view name, double value, double limit = INFINITY) {
  if (!(value >= 0 && value < limit))
    throw Error(fmt::format("an optimiser needs .{} to be at least 0 and below {}, not {}", name,
                            limit, value));
}

void add_decay_to_gradient(Update& each, double weight_decay) {
  if (each.decays && weight_decay != 0) each.gradient += weight_decay * each.value;
}

// `1 - beta^step`, which cancels badly as it is written.
Array share_so_far(double beta, const Array& step) { return -expm1(step * std::log(beta)); }

template <class Optimizer>
UpdateRule adam_rule(const Optimizer& adam, bool shrinks_weights, Location location) {
  const CallSite site(location);
  require_below("beta1", adam.beta1, 1);
  require_below("beta2", adam.beta2, 1);
  require_below("eps", adam.eps);
  require_below("weight_decay", adam.weight_decay);
  const auto apply = [&adam, shrinks_weights](Update& each) {
    if (!shrinks_weights)
      add_decay_to_gradient(each, adam.weight_decay);
    else if (each.decays)
      each.value *= 1 - each.rate * adam.weight_decay;
    each.first_moment = adam.beta1 * each.first_moment + (1 - adam.beta1) * each.gradient;
    each.second_moment = adam.beta2 * each.second_moment + (1 - adam.beta2) * square(each.gradient);
    const Array spread = sqrt(each.second_moment) * rsqrt(share_so_far(adam.beta2, each.step));
    each.value -=
        each.rate / share_so_far(adam.beta1, each.step) * each.first_moment / (spread + adam.eps);
  };
  return {apply, true, true, adam.rate, adam.trains, adam.decays, location};
}

// Halves would lose small updates, and the squares of small gradients.
DType working_dtype(const Array& value) { return promote_types(value.dtype(), f32); }

Array moment_of(const std::map<std::string, Array>& moments, const std::string& path,
                const Array& value) {
  const auto found = moments.find(path);
  Array moment =
      found != moments.end() ? conformed("an optimiser", found->second, value.shape()) : Array();
  if (!moment.has_value() || moment.shape() != value.shape())
    throw Error(
        fmt::format("this State has no moment like the model's {}. Make it with this "
                    "optimiser's init, on this model",
                    path));
  return moment;
}

}  // namespace

UpdateRule rule_of(const optim::Sgd& sgd, Location location) {
  const CallSite site(location);
  require_below("momentum", sgd.momentum);
  require_below("weight_decay", sgd.weight_decay);
  const auto apply = [&sgd](Update& each) {
    add_decay_to_gradient(each, sgd.weight_decay);
    Array direction = each.gradient;
    if (sgd.momentum != 0) {
      each.first_moment = sgd.momentum * each.first_moment + each.gradient;
      direction =
          sgd.nesterov ? each.gradient + sgd.momentum * each.first_moment : each.first_moment;
    }
    each.value -= each.rate * direction;
  };
  return {apply, sgd.momentum != 0, false, sgd.rate, sgd.trains, sgd.decays, location};
}

UpdateRule rule_of(const optim::RmsProp& rms, Location location) {
  const CallSite site(location);
  require_below("alpha", rms.alpha, 1);
  require_below("eps", rms.eps);
  require_below("momentum", rms.momentum);
  require_below("weight_decay", rms.weight_decay);
  const auto apply = [&rms](Update& each) {
    add_decay_to_gradient(each, rms.weight_decay);
    each.second_moment = rms.alpha * each.second_moment + (1 - rms.alpha) * square(each.gradient);
    Array direction = each.gradient / (sqrt(each.second_moment) + rms.eps);
    if (rms.momentum != 0)
      direction = each.first_moment = rms.momentum * each.first_moment + direction;
    each.value -= each.rate * direction;
  };
  return {apply, rms.momentum != 0, true, rms.rate, rms.trains, rms.decays, location};
}

UpdateRule rule_of(const optim::Adam& adam, Location location) {
  return adam_rule(adam, false, location);
}
UpdateRule rule_of(const optim::AdamW& adam, Location location) {
  return adam_rule(adam, true, location);
}

bool trains(const UpdateRule& rule, const Parameters& model, std::size_t position) {
  const auto& [path, value] = model.arrays[position];
  if (!value.has_value())
    throw Error(fmt::format("the model's {} is empty. Make the model with nn::init", path));
  return !model.is_frozen[position] && is_floating(value.dtype()) && rule.trains.has(path);
}

optim::State start(const UpdateRule& rule, const Parameters& model) {
  const CallSite site(rule.location);
  optim::State state{scalar(0, i32)};
  for (std::size_t i = 0; i < model.arrays.size(); ++i) {
    if (!trains(rule, model, i)) continue;
    const auto& [path, value] = model.arrays[i];
    const DefaultDevice device(value);
    state.step = state.step.to(value.device());  // or the second step would compile again
    if (rule.has_first_moment)
      state.first_moments[path] = zeros(value.shape(), working_dtype(value));
    if (rule.has_second_moment)
      state.second_moments[path] = zeros(value.shape(), working_dtype(value));
  }
  return state;
}

Leaves advance(const UpdateRule& rule, const Parameters& model, const Parameters& gradients,
               optim::State& state) {
  const CallSite site(rule.location);
  if (gradients.arrays.size() != model.arrays.size())
    throw Error(fmt::format("the model has {} arrays, and its gradients {}", model.arrays.size(),
                            gradients.arrays.size()));
  const Array rate = rule.rate(state.step);
  if (rate.ndim() != 0)
    throw Error("a learning rate must be a scalar, not of shape " + to_string(rate.shape()));
  state.step += 1;

  Leaves next;
  for (std::size_t i = 0; i < model.arrays.size(); ++i) {
    const auto& [path, value] = model.arrays[i];
    next.push_back(value);
    if (!trains(rule, model, i)) continue;
    const auto& [gradient_path, gradient] = gradients.arrays[i];
    if (gradient_path != path || gradient.shape() != value.shape())
      throw Error(fmt::format(
          "the model's {} has shape {}, but in its place the gradients have {} of shape {}", path,
          to_string(value.shape()), gradient_path, to_string(gradient.shape())));
    const DType dtype = working_dtype(value);
    Update each{value.astype(dtype),      gradient.astype(dtype), {}, {}, rate.astype(dtype),
                state.step.astype(dtype), rule.decays.has(path)};
    if (rule.has_first_moment) each.first_moment = moment_of(state.first_moments, path, value);
    if (rule.has_second_moment) each.second_moment = moment_of(state.second_moments, path, value);
    rule.apply(each);
    if (rule.has_first_moment) state.first_moments[path] = each.first_moment;
    if (rule.has_second_moment) state.second_moments[path] = each.second_moment;
    next.back() = each.value.astype(value.dtype());
  }
  return next;
}

}  // namespace cotan::detail

namespace cotan::optim {

Mask Mask::of_leaves(const detail::NamedLeaves& flags, Location location) {
  std::map<std::string, bool> chosen;
  for (const auto& [path, flag] : flags.arrays) chosen[path] = flag.item<bool>(location);
  return [chosen](const std::string& path) {
    const auto found = chosen.find(path);
    if (found == chosen.end()) throw Error("this Mask is of a tree that has no " + path);
    return found->second;
  };
}

}  // namespace cotan::optim
