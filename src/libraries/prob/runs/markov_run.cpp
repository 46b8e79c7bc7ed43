// A Markov chain. One kernel alone is Gibbs with one block.
#include "libraries/prob/runs/runs.hpp"

namespace cotan::prob::impl {
namespace {

bool covers(std::string_view given, std::string_view name) {
  return name.starts_with(given) &&
         (name.size() == given.size() || name[given.size()] == '.' || name[given.size()] == '[');
}

bool is_listed(const Gibbs::Block& block, std::string_view name) {
  return std::ranges::any_of(block.names,
                             [&](const std::string& given) { return covers(given, name); });
}

bool is_in(const Gibbs& gibbs, const Gibbs::Block& block, std::string_view name) {
  if (!block.names.empty()) return is_listed(block, name);
  return std::ranges::none_of(gibbs.blocks,
                              [&](const Gibbs::Block& other) { return is_listed(other, name); });
}

class MarkovRun final : public Run {
 public:
  MarkovRun(const Gibbs& gibbs, const Problem& problem, const SamplingOptions& options,
            std::int64_t chain)
      : Run(problem, options, chain),
        gibbs_(gibbs),
        length_(options.warmup + options.draws * options.thin) {
    for (const Gibbs::Block& block : gibbs.blocks) {
      for (const std::string& given : block.names)
        if (!structures_.is_dynamic() &&
            std::ranges::none_of(problem.only.layout.slots(),
                                 [&](const Slot& slot) { return covers(given, slot.name); }))
          fail("a block of Gibbs names {:?}, which is none of the model's unknowns", given);
      const auto is_selected = [&](const std::string& name) { return is_in(gibbs, block, name); };
      movers_.push_back(make_any_mover(block.kernel, {structures_, generator_, is_selected}));
    }
  }

  bool advance() override {
    if (step_ == 0)
      state_ = structures_.start(generator_, [&](const State& state) {
        return std::ranges::all_of(movers_,
                                   [&](const auto& mover) { return mover->can_start(state); });
      });
    for (const std::unique_ptr<Mover>& mover : movers_) {
      require_covered();
      mover->move(state_, {step_, options_.warmup}, seen_);
    }
    const std::int64_t past_warmup = ++step_ - options_.warmup;
    if (past_warmup > 0 && past_warmup % options_.thin != 0) return true;
    if (movers_.size() > 1) seen_.log_density = not_a_number;
    if (past_warmup > 0) {
      keep(state_, seen_);
      divergences_ += seen_.divergent == 1 ? 1 : 0;
    }
    seen_ = {};
    return step_ < length_;
  }

  [[nodiscard]] double share_done() const override {
    return static_cast<double>(step_) / static_cast<double>(length_);
  }

  [[nodiscard]] std::string note() const override {
    if (step_ <= options_.warmup) return fmt::format("warm-up {}/{}", step_, options_.warmup);
    return fmt::format("draw {}/{}, {} divergent", stats.size(), options_.draws, divergences_);
  }

 private:
  void require_covered() {
    if (state_.structure == std::exchange(checked_, state_.structure)) return;
    for (const Slot& slot : state_.layout().slots())
      if (std::ranges::none_of(gibbs_.blocks, [&](const Gibbs::Block& block) {
            return is_in(gibbs_, block, slot.name);
          }))
        fail(
            "no block of Gibbs moves the unknown {:?}. Name it in one, or add one with no names "
            "for the rest",
            slot.name);
  }

  const Gibbs& gibbs_;
  std::vector<std::unique_ptr<Mover>> movers_;
  State state_;
  Stats seen_;
  const Structure* checked_ = nullptr;
  std::int64_t step_ = 0, length_, divergences_ = 0;
};

}  // namespace

void Run::keep(const State& state, Stats seen) {
  const bool needs_density = std::isnan(seen.log_density);
  double log_density = 0;
  if (structures_.is_dynamic()) {
    std::set<std::string> still_unmet;
    const auto note = [&](const std::string& name) {
      if (stats.empty() || unmet.contains(name)) still_unmet.insert(name);
    };
    const Statements statements =
        structures_.problem.run_at(state.layout(), array(state.values), {}, note);
    unmet = std::move(still_unmet);
    draws.add_run(draw_layout(statements), statements);
    log_density = add_up(statements).log_joint().item<double>();
  } else {
    const Problem* problem = &structures_.problem;
    Routine*& routine = routines_[needs_density ? 1 : 0];
    if (routine == nullptr)
      routine =
          &problem->only.routine(fmt::format("draw {}", needs_density), [=](const List& inputs) {
            const Statements statements = problem->run_at(problem->only.layout, inputs[0]);
            return List{problem->outline.draw.gather(statements),
                        needs_density ? add_up(statements).log_joint() : Array(0.0)};
          });
    row_.resize(problem->outline.draw.size());
    routine->run({state.values}, {row_, log_density});
    draws.add(problem->outline.draw, row_);
  }
  if (needs_density) seen.log_density = log_density;
  stats.push_back(seen);
}

std::unique_ptr<Run> make_run(const Gibbs& gibbs, const Problem& problem,
                              const SamplingOptions& options, std::int64_t chain) {
  if (gibbs.blocks.empty()) fail("Gibbs needs at least one block");
  return std::make_unique<MarkovRun>(gibbs, problem, options, chain);
}

}  // namespace cotan::prob::impl
