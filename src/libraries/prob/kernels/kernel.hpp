// A kernel moves some of the unknowns, and leaves their conditional distribution as it is.
#pragma once

#include "libraries/prob/kernels/conditional.hpp"

#include <cotan/prob/sampling.hpp>

namespace cotan::prob::impl {

struct Phase {
  std::int64_t step, warmup;

  [[nodiscard]] bool is_warmup() const { return step < warmup; }
};

/// What the kernels saw on the way to one draw. NaN is for what none of them has.
struct Stats {
  double log_density = not_a_number;
  double accept_stat = not_a_number, step_size = not_a_number, energy = not_a_number;
  double tree_depth = not_a_number, leapfrogs = not_a_number;
  double divergent = not_a_number, at_max_depth = not_a_number;
  double log_evidence = not_a_number;
};

class Mover {
 public:
  virtual ~Mover() = default;

  /// Whether it can start from this state.
  virtual bool can_start(const State& state) = 0;
  virtual void move(State& state, Phase phase, Stats& stats) = 0;
};

/// What a kernel works with. It borrows all but the selection.
struct Workbench {
  Structures& structures;
  Generator& generator;
  Selection is_selected;
};

std::unique_ptr<Mover> make_mover(const Nuts& options, Workbench bench);
std::unique_ptr<Mover> make_mover(const Hmc& options, Workbench bench);
std::unique_ptr<Mover> make_mover(const MetropolisHastings& options, Workbench bench);
std::unique_ptr<Mover> make_mover(const EllipticalSlice& options, Workbench bench);
std::unique_ptr<Mover> make_mover(const ParticleGibbs& options, Workbench bench);

inline std::unique_ptr<Mover> make_any_mover(const Kernel& kernel, const Workbench& bench) {
  return std::visit([&](const auto& options) { return make_mover(options, bench); }, kernel);
}

/// Visits the selected unknowns in the model's order, while `visit` may change those that follow.
/// Which one comes next never depends on that, so each visit is a kernel in its own right.
template <class Visit>
void for_each_selected(const Workbench& bench, const State& state, Visit visit) {
  for (std::size_t i = 0; i < state.layout().slots().size(); ++i)
    if (const Slot& slot = state.layout().slots()[i]; bench.is_selected(slot.name)) visit(slot);
}

/// Whether the log joint is finite, for a kernel that needs no more.
inline bool has_density(const Workbench& bench, const State& state) {
  return Conditional(bench.structures, bench.generator, {}, {.is_raw = true}).load(state);
}

/// Equal for unknowns of one name and shape, in whatever structure.
inline std::string identity_of(const Slot& slot) {
  return fmt::format("{:?}{}{}", slot.name, cotan::to_string(Spec{slot.dtype, slot.shape}),
                     slot.free_size);
}

/// Something that a kernel keeps for each unknown, such as its tuning.
template <class T>
class PerSlot {
 public:
  template <class Make>
  T& find_or_make(const Slot& slot, Make make) {
    T*& entry = by_address_[&slot];
    if (entry == nullptr) {
      std::unique_ptr<T>& shared = by_identity_[identity_of(slot)];
      if (!shared) shared = make();
      entry = shared.get();
    }
    return *entry;
  }

 private:
  std::map<const Slot*, T*> by_address_;
  std::map<std::string, std::unique_ptr<T>> by_identity_;
};

}  // namespace cotan::prob::impl
