// A chain's state, and the compiled routines for each set of unknowns that the model can have.
#pragma once

#include "libraries/prob/kernels/generator.hpp"
#include "libraries/prob/model/layout.hpp"
#include "libraries/prob/model/routine.hpp"

namespace cotan::prob::impl {

/// One set of unknowns.
class Structure {
 public:
  Structure(Layout unknowns, Routine::Limits limits)
      : layout(std::move(unknowns)), limits_(limits) {}

  /// The routine of this name, which is made from the body if it is new. The body may refer only to
  /// what lives as long as the structure.
  Routine& routine(const std::string& name, const Routine::Body& body,
                   const Routine::Wrapper& wrapper = {});

  const Layout layout;

 private:
  Routine::Limits limits_;
  std::mutex mutex_;
  std::map<std::string, Routine> routines_;
};

struct State {
  Structure* structure = nullptr;
  Vector values;     // constrained
  double power = 1;  // of the likelihood

  [[nodiscard]] const Layout& layout() const { return structure->layout; }
  friend bool operator==(const State&, const State&) = default;
};

/// What the chains of one run share.
struct Problem {
  Problem(const Program& given, int threads, bool tempers)
      : program(given),
        outline(given),
        limits{.threads = threads},
        is_tempered(tempers),
        only(outline.state, limits) {}

  /// For a routine's body: a run in which the unknowns have the values that `layout` finds.
  /// `instead` may choose another, and then says so.
  Statements run_at(const Layout& layout, const Array& values,
                    const std::function<bool(Statement&)>& instead = {},
                    const decltype(Handler::unmatched)& unmatched = {}) const;

  const Program program;
  const Outline outline;
  const Routine::Limits limits;
  const bool is_tempered;
  mutable Structure only;  // unless it is dynamic
};

/// The structures that one chain has met. They are its own, since what is compiled depends on the
/// order in which they come, and compiled code rounds differently.
class Structures {
 public:
  explicit Structures(const Problem& shared) : problem(shared) {}

  [[nodiscard]] bool is_dynamic() const { return problem.outline.is_dynamic; }
  /// The state of an eager run.
  State state_of(const Statements& statements);
  /// An eager run at a state.
  [[nodiscard]] Statements replay(const State& state) const;
  /// A random state that `is_usable`, or an Error that says what was wrong with them.
  State start(Generator& generator, FunctionRef<bool(const State&)> is_usable);

  const Problem& problem;

 private:
  std::map<std::string, Structure> known_;
};

/// Which unknowns a kernel moves.
using Selection = std::function<bool(const std::string& name)>;

/// The unknowns that a step does not move, in a model where they may come and go. One that appears
/// keeps its draw from the prior until the step ends, and one that goes keeps its value.
///
/// Each counts as if it were there all along with that prior. So a run's log joint, less
/// `first_log_prob` of those in it, is the step's target but for a constant.
class Bystanders {
 public:
  void reset(const Statements& start, const Selection& is_moved);
  void choose(Statement& statement, Generator& generator);
  /// For a statement that has been through `choose`.
  double first_log_prob(const Statement& statement);
  /// The sum of that at the start.
  [[nodiscard]] double start_log_prob() const { return start_log_prob_; }

 private:
  struct Entry {
    Array value;
    std::optional<double> log_prob;
    bool is_new;
  };
  std::map<std::string, Entry> entries_;
  double start_log_prob_ = 0;
};

}  // namespace cotan::prob::impl
