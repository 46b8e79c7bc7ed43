// Drawing from a posterior. docs/inference.md has the methods and when to choose each.
#pragma once

#include <cotan/grad.hpp>
#include <cotan/prob/chains.hpp>
#include <cotan/prob/model.hpp>

#include <variant>

namespace cotan::prob {

enum class Metric : std::uint8_t { diagonal, dense };
/// How warm-up learns the metric.
enum class Adaptation : std::uint8_t {
  gradients,  // from draws and their gradients, as nutpie does
  windows,    // from draws in windows that double, as Stan does
};

/// The no-U-turn sampler, with multinomial draws from its trajectory.
struct Nuts {
  detail::NamedOnly named_only = {};
  double target_accept = 0.8;
  int max_depth = 10;  // a draw takes under 2 to this power of leapfrog steps
  Metric metric = Metric::diagonal;
  Adaptation adaptation = Adaptation::gradients;
  std::optional<double> step_size = {};  // if given, neither it nor the metric is adapted
  std::optional<Forward> forward = {};   // if given, gradients come from forward mode
};

/// Hamiltonian Monte Carlo. The other members are those of Nuts.
struct Hmc {
  detail::NamedOnly named_only = {};
  double target_accept = 0.8;
  int steps = 16;  // on average: each draw takes from a half to three halves as many
  Metric metric = Metric::diagonal;
  Adaptation adaptation = Adaptation::gradients;
  std::optional<double> step_size = {};
  std::optional<Forward> forward = {};
};

/// A random walk that warm-up tunes. Discrete unknowns move an element at a time.
struct MetropolisHastings {
  using Proposal = std::function<Distribution(const Array& current)>;

  detail::NamedOnly named_only = {};
  std::map<std::string, Proposal> proposals = {};  // for these unknowns, in place of the walk
};

/// For unknowns with a Normal or MultivariateNormal prior, or a flat one on the whole line.
struct EllipticalSlice {};

/// A particle filter that is conditioned on the last draw.
struct ParticleGibbs {
  detail::NamedOnly named_only = {};
  std::int64_t particles = 50;
};

using Kernel = std::variant<Nuts, Hmc, MetropolisHastings, EllipticalSlice, ParticleGibbs>;

/// Each draw runs the blocks in turn, each given the unknowns of the others.
struct Gibbs {
  struct Block {
    /// "mu" also covers "mu[3]" and "mu.a". With no names, it takes what no other block does.
    std::vector<std::string> names;
    Kernel kernel;
  };

  Gibbs(std::initializer_list<Block> list) : blocks(list) {}
  explicit Gibbs(std::vector<Block> list) : blocks(std::move(list)) {}

  std::vector<Block> blocks;
};

/// Sequential Monte Carlo from the prior to the posterior, through powers of the likelihood. Each
/// draw is a particle, and each chain also estimates the evidence.
struct Smc {
  detail::NamedOnly named_only = {};
  Kernel kernel = MetropolisHastings{};
  int moves = 20;  // of each particle, at each power
};

/// Sequential Monte Carlo through the model's observations, in their order.
struct ParticleFilter {};

using Sampler = std::variant<Nuts, Hmc, MetropolisHastings, EllipticalSlice, ParticleGibbs, Gibbs,
                             Smc, ParticleFilter>;

struct SamplingOptions {
  detail::NamedOnly named_only = {};
  std::int64_t chains = 4;
  std::int64_t warmup = 1000;
  std::int64_t draws = 1000;  // of each chain
  std::int64_t thin = 1;      // the steps for each draw
  std::int64_t seed = 0;
  std::int64_t first_chain = 0;  // each chain has its own stream of the seed, by its number
  bool progress = true;          // a bar for each chain, if standard error is a terminal
  bool warn = true;              // writes the summary's warnings to standard error
  /// Makes Ctrl-C end the run, and not the process. The draws so far are returned.
  bool stop_on_interrupt = false;
  /// Is called after each step, from one thread at a time, and ends the run likewise by giving
  /// false. Steps count from 1, with warm-up.
  std::function<bool(std::int64_t chain, std::int64_t step)> keep_going = {};
};

/// Runs the chains on `num_threads()` threads of the CPU. The draws do not depend on that number.
Chains sample(const Program& program, const Sampler& sampler = Nuts{},
              const SamplingOptions& options = {}, Location location = Location::current());

}  // namespace cotan::prob
