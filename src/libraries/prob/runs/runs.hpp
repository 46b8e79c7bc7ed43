// One chain of a sampler, which is advanced a step at a time.
#pragma once

#include "libraries/prob/analysis/draw_table.hpp"
#include "libraries/prob/kernels/kernel.hpp"

#include <set>

namespace cotan::prob::impl {

class Run {
 public:
  Run(const Problem& problem, const SamplingOptions& options, std::int64_t chain)
      : options_(options), structures_(problem), generator_(options.seed, chain) {}
  virtual ~Run() = default;

  /// False once it has taken its last step.
  virtual bool advance() = 0;
  /// From 0 to 1.
  [[nodiscard]] virtual double share_done() const = 0;
  /// A few words for its progress bar.
  [[nodiscard]] virtual std::string note() const = 0;

  DrawTable draws;
  std::vector<Stats> stats;  // of each draw
  /// What the program conditions, fixes or starts, and no draw has had.
  std::set<std::string> unmet;

 protected:
  /// Unless `seen` has the log density, that is computed too.
  void keep(const State& state, Stats seen);

  const SamplingOptions& options_;
  Structures structures_;
  Generator generator_;

 private:
  Routine* routines_[2] = {};
  Vector row_;
};

/// Each borrows its arguments.
std::unique_ptr<Run> make_run(const Gibbs& gibbs, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain);
std::unique_ptr<Run> make_run(const Smc& smc, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain);
std::unique_ptr<Run> make_run(const ParticleFilter& filter, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain);

}  // namespace cotan::prob::impl
