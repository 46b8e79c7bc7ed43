#include "libraries/prob/runs/scheduler.hpp"

#include <cotan/detail/effects.hpp>

#include <iostream>

namespace cotan::prob {
namespace {

using namespace impl;

struct StatColumn {
  const char* name;
  double Stats::* member;
  DType dtype;
};

constexpr StatColumn stat_columns[] = {
    {"log_density", &Stats::log_density, f64},  {"accept_stat", &Stats::accept_stat, f64},
    {"step_size", &Stats::step_size, f64},      {"energy", &Stats::energy, f64},
    {"tree_depth", &Stats::tree_depth, i64},    {"leapfrogs", &Stats::leapfrogs, i64},
    {"divergent", &Stats::divergent, bool_},    {"at_max_depth", &Stats::at_max_depth, bool_},
    {"log_evidence", &Stats::log_evidence, f64}};

// After a stop the chains differ in length. This is the length that keeps the most draws.
std::size_t best_length(const std::vector<std::unique_ptr<Run>>& runs) {
  std::vector<std::size_t> lengths;
  for (const auto& run : runs) lengths.push_back(run->stats.size());
  std::ranges::sort(lengths, std::greater());
  std::size_t best = 0;
  for (std::size_t i = 1; i < lengths.size(); ++i)
    if (lengths[i] * (i + 1) >= lengths[best] * (best + 1)) best = i;
  return lengths[best];
}

Chains collect(std::vector<std::unique_ptr<Run>> runs) {
  const std::size_t length = best_length(runs);
  if (length == 0) fail("sampling was stopped before its first draw");
  std::erase_if(runs, [&](const auto& run) { return run->stats.size() < length; });

  Chains::Stats stats;
  for (const StatColumn& column : stat_columns) {
    Vector values;
    for (const auto& run : runs)
      for (std::size_t i = 0; i < length; ++i) values.push_back(run->stats[i].*column.member);
    if (std::ranges::all_of(values, [](double x) { return std::isnan(x); })) continue;
    if (column.dtype != f64)
      std::ranges::replace_if(values, [](double x) { return std::isnan(x); }, 0);
    stats[column.name] = array_of(values, {runs.size(), length}, column.dtype);
  }
  std::vector<const DrawTable*> tables;
  for (const auto& run : runs) tables.push_back(&run->draws);
  return Chains(DrawTable::join(tables, length), std::move(stats));
}

// No one run shows that a name is misspelt, where the unknowns come and go.
void warn_of_unmet(const std::vector<std::unique_ptr<Run>>& runs) {
  for (const std::string& name : runs[0]->unmet)
    if (std::ranges::all_of(runs, [&](const auto& run) { return run->unmet.contains(name); }))
      std::cerr << fmt::format(
          "cotan: no draw has an unknown named {:?}, to condition, fix or start\n", name);
}

template <class Method>
Chains sample_with(const Program& program, const Method& method, const SamplingOptions& options) {
  if constexpr (std::is_convertible_v<Method, Kernel>) {
    return sample_with(program, Gibbs{{{}, method}}, options);
  } else {
    int workers = static_cast<int>(std::min<std::int64_t>(options.chains, num_threads()));
    const std::uint64_t effects = detail::Effects::count();
    const Problem problem(program, num_threads() / workers, std::is_same_v<Method, Smc>);
    if (detail::Effects::count() != effects) workers = 1;  // collectives must keep one order
    if (problem.outline.state.slots().empty()) fail("the model has no unknowns to sample");
    std::vector<std::unique_ptr<Run>> runs;
    for (std::int64_t chain = 0; chain < options.chains; ++chain)
      runs.push_back(make_run(method, problem, options, options.first_chain + chain));
    run_side_by_side(runs, workers, options);
    if (options.warn) warn_of_unmet(runs);
    return collect(std::move(runs));
  }
}

}  // namespace

Chains sample(const Program& program, const Sampler& sampler, const SamplingOptions& options,
              Location location) {
  const CallSite site(location);
  require_untraced("sample");
  require_range("chains", options.chains, 1, 100'000);
  require_range("first_chain", options.first_chain, 0, 1'000'000'000);
  require_range("warmup", options.warmup, 0, 1'000'000'000);
  require_range("draws", options.draws, 1, 1'000'000'000);
  require_range("thin", options.thin, 1, 1'000'000'000);
  const ModelDefaults defaults;
  try {
    Chains chains = std::visit(
        [&](const auto& method) { return sample_with(program, method, options); }, sampler);
    if (options.warn)
      for (const std::string& warning : chains.summary().warnings())
        std::cerr << "cotan: " << warning << '\n';
    return chains;
  } catch (const std::bad_alloc&) {
    fail("the draws do not fit in memory. Take fewer, thin them, or record less");
  }
}

}  // namespace cotan::prob
