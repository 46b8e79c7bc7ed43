#include "libraries/distributed/group.hpp"

#include <cotan/distributed/sampling.hpp>

#include <cmath>
#include <iostream>
#include <sstream>

namespace cotan::distributed {
namespace impl {
namespace {

using Variables = prob::Chains::Variables;

// Each array as its name's length, dtype and shape in text, and then its name and its values in
// f64.
std::string packed(const Variables& variables) {
  std::string text;
  for (const auto& [name, x] : variables) {
    text += fmt::format("{} {} {}", name.size(), static_cast<int>(x.dtype()), x.ndim());
    for (const Dim size : x.shape()) text += fmt::format(" {}", size.value());
    const std::vector<double> values = x.to_vector<double>();
    text += '\n' + name;
    text.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
  return text;
}

Variables unpacked(const std::string& text) {
  Variables variables;
  std::istringstream in(text);
  for (std::size_t length = 0, dtype = 0, rank = 0; in >> length >> dtype >> rank;) {
    Shape shape;
    for (std::int64_t size = 0; shape.size() < rank && in >> size;) shape.push_back(size);
    std::string name(length, '\0');
    std::vector<double> values(shape.count());
    in.ignore().read(name.data(), std::ssize(name));
    in.read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 8);
    variables.emplace_back(name, array(values, shape).astype(static_cast<DType>(dtype)));
  }
  return variables;
}

// The chains of all `parts`, some of which may lack the variable, or have a smaller one.
Array joined(List parts, std::span<const std::int64_t> chains, std::int64_t draws) {
  const Array first = *std::ranges::find_if(parts, &Array::has_value);
  const auto differs = [&](const Array& x) { return x.has_value() && x.ndim() != first.ndim(); };
  const bool flattens = std::ranges::any_of(parts, differs);
  Shape most;
  bool is_padded = false;
  for (Array& x : parts) {
    is_padded |= !x.has_value() || x.dtype() != first.dtype();
    if (!x.has_value()) continue;
    x = x(all, slice(0, draws));
    if (flattens) x = x.reshape({x.shape(0), draws, -1});
    if (most.empty()) most = x.shape();
    for (int axis = 2; axis < x.ndim(); ++axis) {
      is_padded |= x.shape(axis) != most[axis];
      most[axis] = std::max(most[axis], x.shape(axis));
    }
  }
  for (std::size_t i = 0; is_padded && i < parts.size(); ++i) {
    most[0] = chains[i];
    Array x = parts[i].has_value() ? parts[i].astype(f64) : full(most, NAN, f64);
    for (int axis = 2; axis < x.ndim(); ++axis) {
      Shape gap = x.shape();
      gap[axis] = most[axis] - gap[axis];
      x = concatenate({x, full(gap, NAN, f64)}, axis);
    }
    parts[i] = x;
  }
  return concatenate(parts);
}

// Ranks that were stopped early may differ in their number of draws.
Variables gathered(const Communicator& ranks, const Variables& own) {
  std::vector<Variables> each;
  std::vector<std::int64_t> chains;
  std::int64_t draws = INT64_MAX;
  for (const std::string& text : gather_texts(ranks, "sample", packed(own))) {
    if (text.empty()) continue;
    const Array& any = each.emplace_back(unpacked(text))[0].second;
    chains.push_back(any.shape(0));
    draws = std::min(draws, any.shape(1).value());
  }
  Variables all;
  std::map<std::string, List> parts;
  for (std::size_t i = 0; i < each.size(); ++i)
    for (const auto& [name, x] : each[i]) {
      const auto [entry, is_new] = parts.try_emplace(name, each.size());
      entry->second[i] = x;
      if (is_new) all.emplace_back(name, Array());
    }
  for (auto& [name, x] : all) x = joined(parts[name], chains, draws);
  return all;
}

}  // namespace
}  // namespace impl

prob::Chains sample(const Communicator& ranks, const prob::Program& program,
                    const prob::Sampler& sampler, const prob::SamplingOptions& options,
                    Location location) {
  using namespace impl;
  const CallSite site(location);
  const DefaultDevice host(cpu());
  Variables variables, stats;
  const std::string call = fmt::format("sample of {} chains of {} draws after {}, with seed {}",
                                       options.chains, options.draws, options.warmup, options.seed);
  (void)gather_texts(ranks, call, "");
  all_or_none(ranks, call, [&] {
    if (options.chains < 1) fail(".chains must be at least 1, not {}", options.chains);
    const Share share = ranks.share_of(options.chains);
    if (share.size() == 0) return;
    prob::SamplingOptions own = options;
    own.first_chain += share.begin;
    own.chains = share.size();
    own.warn = false;
    own.progress &= ranks.rank() == 0;
    const prob::Chains chains = prob::sample(program, sampler, own);
    variables = chains.variables();
    for (const auto& stat : chains.stats()) stats.push_back(stat);
  });
  variables = gathered(ranks, variables);
  stats = gathered(ranks, stats);
  prob::Chains chains(std::move(variables), {stats.begin(), stats.end()});
  if (options.warn && ranks.rank() == 0)
    for (const std::string& warning : chains.summary().warnings())
      std::cerr << "cotan: " << warning << '\n';
  return chains;
}

}  // namespace cotan::distributed
