// Sequential Monte Carlo, through observations or through powers of the likelihood.
#include "libraries/prob/kernels/particles.hpp"
#include "libraries/prob/runs/runs.hpp"

#include <numeric>

namespace cotan::prob::impl {
namespace {

class ParticleRun : public Run {
 public:
  ParticleRun(const Problem& problem, const SamplingOptions& options, std::int64_t chain)
      : Run(problem, options, chain), count_(static_cast<std::size_t>(options.draws)) {}

 protected:
  void require_survivors(double log_evidence) const {
    if (log_evidence > -infinity) return;
    std::string cause;
    try {
      for (const Statement& statement : structures_.replay(population_.particles[0].state))
        if (cause.empty()) cause = fault_of(statement).value_or("");
    } catch (const Error&) {  // its run was cut short
    }
    fail("all {} particles have a density of zero{}{}. Use more draws, or a Markov chain", count_,
         cause.empty() ? "" : ". For the first, ", cause);
  }

  const std::size_t count_;
  const Workbench bench_{structures_, generator_, [](const std::string&) { return true; }};
  Population population_{bench_};
};

class FilterRun final : public ParticleRun {
 public:
  using ParticleRun::ParticleRun;

  bool advance() override {
    population_.filter(count_, nullptr);
    require_survivors(population_.log_evidence);
    const Lottery lottery(population_.log_weights);
    for (std::size_t i = 0; i < count_; ++i)
      keep(population_.particles[lottery.draw(generator_)].state,
           {.log_evidence = population_.log_evidence});
    return false;
  }

  [[nodiscard]] double share_done() const override { return stats.empty() ? 0 : 1; }
  [[nodiscard]] std::string note() const override { return "filtering"; }
};

class TemperedRun final : public ParticleRun {
 public:
  TemperedRun(const Smc& smc, const Problem& problem, const SamplingOptions& options,
              std::int64_t chain)
      : ParticleRun(problem, options, chain), smc_(smc) {
    require_range("moves", smc.moves, 1, 1 << 30);
  }

  bool advance() override {
    constexpr int most_stages = 10'000;
    if (++stages_ > most_stages)
      fail("Smc has not reached the posterior after {} powers of the likelihood", most_stages);
    std::vector<Particle>& particles = population_.particles;
    particles.resize(count_);
    Vector log_likelihoods;
    for (Particle& particle : particles) {
      population_.redraw(particle, stages_ == 1 ? 0 : Population::no_stage);
      log_likelihoods.push_back(
          std::accumulate(particle.log_weights.begin(), particle.log_weights.end(), 0.0));
    }
    require_survivors(std::ranges::max(log_likelihoods));

    const double next = next_power(log_likelihoods);
    const Vector log_weights = scaled(log_likelihoods, next - power_);
    power_ = next;
    log_evidence_ += log_mean_exp(log_weights);
    const Lottery lottery(log_weights);
    std::vector<Particle> children;
    for (std::size_t i = 0; i < count_; ++i)
      children.emplace_back(particles[lottery.draw(generator_)]).state.power = power_;
    particles = std::move(children);
    spread();

    if (power_ < 1) return true;
    for (const Particle& particle : particles)
      keep(particle.state, {.log_evidence = log_evidence_});
    return false;
  }

  [[nodiscard]] double share_done() const override { return power_; }
  [[nodiscard]] std::string note() const override { return fmt::format("power {:.3g}", power_); }

 private:
  static Vector scaled(Vector logs, double factor) {
    for (double& x : logs) x *= factor;
    return logs;
  }

  // The one that leaves half of the possible particles effective.
  [[nodiscard]] double next_power(const Vector& log_likelihoods) const {
    const auto possible =
        std::ranges::count_if(log_likelihoods, [](double x) { return x > -infinity; });
    const auto is_gentle = [&](double log_step) {
      return effective_count(scaled(log_likelihoods, std::exp(log_step))) >=
             static_cast<double>(possible) / 2;
    };
    double gentle = -700, harsh = std::log1p(-power_);
    if (is_gentle(harsh)) return 1;
    while (harsh - gentle > 0.01)
      (is_gentle((gentle + harsh) / 2) ? gentle : harsh) = (gentle + harsh) / 2;
    return std::min(1.0, std::max(power_ + std::exp(gentle), std::nextafter(power_, 1.0)));
  }

  // The kernel warms up on copies of the particles, and is then the same for them all.
  void spread() {
    constexpr std::int64_t warmup = 500;
    const std::unique_ptr<Mover> mover = make_any_mover(smc_.kernel, bench_);
    Stats unused;
    for (std::int64_t step = 0; step < warmup; ++step) {
      State copy = population_.particles[generator_.below(count_)].state;
      mover->move(copy, {step, warmup}, unused);
    }
    for (Particle& particle : population_.particles)
      for (int i = 0; i < smc_.moves; ++i) mover->move(particle.state, {warmup, warmup}, unused);
  }

  const Smc& smc_;
  double power_ = 0, log_evidence_ = 0;
  int stages_ = 0;
};

}  // namespace

std::unique_ptr<Run> make_run(const Smc& smc, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain) {
  return std::make_unique<TemperedRun>(smc, problem, options, chain);
}

std::unique_ptr<Run> make_run(const ParticleFilter& /*filter*/, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain) {
  return std::make_unique<FilterRun>(problem, options, chain);
}

}  // namespace cotan::prob::impl
