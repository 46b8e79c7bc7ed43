// Metropolis-Hastings, with three kinds of proposal: a walk, whole steps, and the user's own.
#include "libraries/prob/distributions/define.hpp"
#include "libraries/prob/kernels/tuning.hpp"

namespace cotan::prob::impl {
namespace {

class Proposer {
 public:
  Proposer(const Workbench& bench, std::vector<Slot> block, bool is_raw)
      : bench_(bench),
        target_(bench.structures, bench.generator, std::move(block), {.is_raw = is_raw}) {}
  virtual ~Proposer() = default;

  /// Gives the mean chance of acceptance.
  virtual double move(State& state, Phase phase) = 0;

 protected:
  /// Tries `trial_`, and gives its chance. `log_ratio` is of the way back to the way there.
  double consider(State& state, double log_ratio = 0) {
    target_.evaluate(trial_);
    const double log_chance = trial_.log_density - target_.point.log_density + log_ratio;
    if (!std::isfinite(trial_.log_density) || std::isnan(log_chance)) return 0;
    if (bench_.generator.accepts(log_chance)) {
      target_.point = trial_;
      target_.store(state);
    }
    return std::exp(std::min(log_chance, 0.0));
  }

  const Workbench& bench_;
  Conditional target_;
  Point trial_;
};

// Robbins and Monro's search for the step that is accepted as often as is best.
class Stride {
 public:
  explicit Stride(std::size_t dim)
      : wanted_(dim == 1 ? 0.44 : 0.234), size_(2.38 / std::sqrt(static_cast<double>(dim))) {}

  void learn(double chance) { size_ *= std::exp((chance - wanted_) * 2 / std::pow(++count_, 0.4)); }
  [[nodiscard]] double size() const { return size_; }

 private:
  double wanted_, size_, count_ = 0;
};

// Normal steps in unconstrained coordinates, with the covariance of the last window's draws.
class Walk final : public Proposer {
 public:
  Walk(const Workbench& bench, std::vector<Slot> block)
      : Proposer(bench, std::move(block), false),
        dim_(target_.dim()),
        scales_(dim_),
        stride_(dim_),
        draws_(dim_, is_dense()),
        direction_(dim_) {}

  double move(State& state, Phase phase) override {
    if (dim_ == 0) return 1;
    target_.load(state);
    trial_ = target_.point;
    bench_.generator.fill_normal(direction_);
    scales_.advance(trial_.position, direction_, stride_.size());
    const double chance = consider(state);
    if (phase.is_warmup()) learn(chance, phase);
    return chance;
  }

 private:
  [[nodiscard]] bool is_dense() const { return dim_ > 1 && dim_ <= 50; }

  void learn(double chance, Phase phase) {
    stride_.learn(chance);
    scales_.require_proper(stride_.size(), target_);
    if (Windows::collects(phase)) draws_.add(target_.point.position);
    if (!windows_.has_ended(phase) || draws_.count() < 10) return;
    // A walk's draws are far from independent, so few of them say little about correlations.
    const double weight = draws_.count() / (draws_.count() + static_cast<double>(dim_));
    if (is_dense())
      scales_.set_covariance(draws_.covariance() * (weight + (1 - weight) * eye(dim_)));
    else
      for (std::size_t i = 0; i < dim_; ++i) scales_.set_variance(i, draws_.variance(i));
    draws_.clear();
    stride_ = Stride(dim_);
  }

  std::size_t dim_;
  Scales scales_;
  Stride stride_;
  Moments draws_;
  Windows windows_;
  Vector direction_;
};

// Changes each element of a discrete unknown in turn.
class WholeSteps final : public Proposer {
 public:
  WholeSteps(const Workbench& bench, const Slot& slot)
      : Proposer(bench, {slot}, true), slot_(slot), lower_(slot.size), upper_(slot.size) {}

  double move(State& state, Phase phase) override {
    find_bounds(state);
    double total = 0;
    for (std::size_t i = 0; i < slot_.size; ++i) {
      target_.load(state);
      trial_ = target_.point;
      const double chance = propose(i) ? consider(state) : 0;
      if (phase.is_warmup() && stride_.size() < 1e9) stride_.learn(chance);
      total += chance;
    }
    return slot_.size == 0 ? 1 : total / static_cast<double>(slot_.size);
  }

 private:
  // They depend only on earlier unknowns, so they are the same for the way back.
  void find_bounds(const State& state) {
    if (state.structure != std::exchange(structure_, state.structure))
      bounds_ = &state.structure->routine(
          "bounds " + slot_.name, [problem = &bench_.structures.problem, layout = &state.layout(),
                                   name = slot_.name](const List& inputs) {
            const Statements statements = problem->run_at(*layout, inputs[0]);
            const Statement& each = unknown_named(statements, name);
            const bool is_counts = each.support.kind() == Constraint::Kind::counts;
            const Array &lower = each.support.lower(), &upper = each.support.upper();
            return List{
                full(each.shape,
                     is_counts           ? 0
                     : lower.has_value() ? ceil(lower)
                                         : -infinity,
                     f64),
                full(each.shape, upper.has_value() && !is_counts ? floor(upper) : infinity, f64)};
          });
    bounds_->run({state.values}, {lower_, upper_});
  }

  // Every move is as likely as its reverse. False for one that goes nowhere, or out of bounds.
  bool propose(std::size_t i) {
    constexpr double most_choices = 16, chance_to_rest = 0.1;  // or two states could alternate
    Generator& generator = bench_.generator;
    double& x = trial_.position[i];
    if (const double others = upper_[i] - lower_[i]; others < most_choices) {
      if (others < 1 || generator.uniform() < chance_to_rest) return false;
      const double chosen =
          lower_[i] + static_cast<double>(generator.below(static_cast<std::size_t>(others)));
      x = chosen < x ? chosen : chosen + 1;
      return true;
    }
    const double length = 1 + std::floor(-std::log1p(-generator.uniform()) * stride_.size() / 2);
    const double step = generator.below(2) == 0 ? length : -length;
    x += step;
    if (slot_.prior == Slot::Prior::counts) {
      const auto width = static_cast<std::size_t>(slot_.shape.back().value());
      const std::size_t other = i - i % width + generator.below(width);
      if (other == i || (trial_.position[other] -= step) < 0) return false;
    }
    return x >= lower_[i] && x <= upper_[i];
  }

  const Slot slot_;
  Vector lower_, upper_;
  Stride stride_{1};
  const Structure* structure_ = nullptr;
  Routine* bounds_ = nullptr;
};

class UsersProposal final : public Proposer {
 public:
  UsersProposal(const Workbench& bench, const Slot& slot,
                const MetropolisHastings::Proposal& proposal)
      : Proposer(bench, {slot}, true), name_(slot.name), proposal_(proposal) {}

  double move(State& state, Phase /*phase*/) override {
    if (state.structure != std::exchange(structure_, state.structure))
      routine_ = &routine_of(*state.structure);
    target_.load(state);
    trial_ = target_.point;
    double log_ratio = 0;
    routine_->run({state.values, bench_.generator.seed()}, {trial_.position, log_ratio});
    return log_ratio > -infinity ? consider(state, log_ratio) : 0;
  }

 private:
  Routine& routine_of(Structure& structure) const {
    const auto body = [problem = &bench_.structures.problem, layout = &structure.layout,
                       name = name_, proposal = proposal_](const List& inputs) {
      const Statements statements = problem->run_at(*layout, inputs[0]);
      const Statement& each = unknown_named(statements, name);
      const Distribution there = proposal(each.value);
      const Shape batch = without_last(each.shape, static_cast<int>(there.event_shape().size()));
      if (there.support().is_discrete() != each.support.is_discrete() ||
          joined(batch, there.event_shape()) != each.shape ||
          !broadcasts_to(there.batch_shape(), batch))
        fail("the proposal for {:?} must be a {} distribution that broadcasts to {}", name,
             each.support.is_discrete() ? "discrete" : "continuous", cotan::to_string(each.shape));
      const Array proposed = draw_unchecked(there, key_from(inputs[1]), batch).astype(f64);
      const Array log_ratio =
          sum(proposal(proposed).log_prob(each.value)) - sum(there.log_prob(proposed));
      return List{proposed, where(all(each.support.contains(proposed)), log_ratio, -infinity)};
    };
    return structure.routine(fmt::format("proposal {} {}", fmt::ptr(&proposal_), name_), body);
  }

  const std::string name_;
  const MetropolisHastings::Proposal& proposal_;
  const Structure* structure_ = nullptr;
  Routine* routine_ = nullptr;
};

class MetropolisMover final : public Mover {
 public:
  MetropolisMover(const MetropolisHastings& options, Workbench bench)
      : options_(options), bench_(std::move(bench)) {
    if (bench_.structures.is_dynamic()) return;
    const Layout& layout = bench_.structures.problem.only.layout;
    for (const auto& [name, proposal] : options_.proposals)
      if (!proposal || layout.find(name) == nullptr || !bench_.is_selected(name))
        fail("the proposal for {:?} is empty, or that is none of this kernel's unknowns", name);
    std::vector<Slot> block;
    for (const Slot& slot : layout.slots())
      if (bench_.is_selected(slot.name) && walks(slot)) block.push_back(slot);
    if (!block.empty()) joint_walk_.emplace(bench_, std::move(block));
  }

  bool can_start(const State& state) override { return has_density(bench_, state); }

  void move(State& state, Phase phase, Stats& stats) override {
    double total = joint_walk_ ? joint_walk_->move(state, phase) : 0, count = joint_walk_ ? 1 : 0;
    for_each_selected(bench_, state, [&](const Slot& slot) {
      if (joint_walk_ && walks(slot)) return;
      total += proposers_.find_or_make(slot, [&] { return proposer_for(slot); }).move(state, phase);
      ++count;
    });
    if (count > 0) stats.accept_stat = total / count;
  }

 private:
  [[nodiscard]] bool walks(const Slot& slot) const {
    return !slot.is_discrete() && !options_.proposals.contains(slot.name);
  }

  [[nodiscard]] std::unique_ptr<Proposer> proposer_for(const Slot& slot) const {
    if (walks(slot)) return std::make_unique<Walk>(bench_, std::vector{slot});
    if (const auto own = options_.proposals.find(slot.name); own != options_.proposals.end())
      return std::make_unique<UsersProposal>(bench_, slot, own->second);
    return std::make_unique<WholeSteps>(bench_, slot);
  }

  const MetropolisHastings& options_;
  const Workbench bench_;
  std::optional<Walk> joint_walk_;  // only where the unknowns never change
  PerSlot<Proposer> proposers_;
};

}  // namespace

std::unique_ptr<Mover> make_mover(const MetropolisHastings& options, Workbench bench) {
  return std::make_unique<MetropolisMover>(options, std::move(bench));
}

}  // namespace cotan::prob::impl
