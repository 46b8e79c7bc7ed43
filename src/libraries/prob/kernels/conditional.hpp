// The log density of some unknowns given all the others, which is what most kernels move on.
#pragma once

#include "libraries/prob/kernels/structures.hpp"

namespace cotan::prob::impl {

struct Point {
  Vector position, gradient;
  double log_density = 0;
};

class Conditional {
 public:
  struct Options {
    /// Positions are the values themselves, and not unconstrained coordinates.
    bool is_raw = false;
    bool omits_prior = false;  // of its one unknown
    bool has_gradient = false;
    std::optional<Forward> forward = {};
    /// It is an Error if one of these appears or goes.
    Selection must_stay = {};
  };

  Conditional(Structures& structures, Generator& generator, std::vector<Slot> block,
              Options options);

  [[nodiscard]] std::size_t dim() const { return point.position.size(); }
  [[nodiscard]] const std::string& name_at(std::size_t coordinate) const;

  /// Begins a step, by setting `point` to the state's. False if its density or gradient is not
  /// finite.
  bool load(const State& state);
  /// Sets the density, and the gradient if there is one, from the position.
  void evaluate(Point& at);
  /// Ends a step that has moved `point`.
  void store(State& state);

  Point point;

 private:
  struct Routines {
    Routine *density, *constrain, *unconstrain;
  };
  /// A run whose path is not compiled yet.
  struct Detour {
    State state;
    double correction;
  };

  [[nodiscard]] Routines routines_of(Structure& structure) const;
  void evaluate_in(Routine& density, const State& held, Point& at) const;
  [[nodiscard]] std::optional<Detour> explore(const Vector& position);
  void write_raw(const Vector& position, Vector& values) const;

  Structures& structures_;
  Generator& generator_;
  const std::vector<Slot> block_;  // with the offsets of their positions
  const Options options_;
  State start_, trial_;
  Routines routines_ = {};
  Bystanders bystanders_;
  bool knows_bystanders_ = false;
};

}  // namespace cotan::prob::impl
