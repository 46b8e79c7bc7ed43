// A model's log joint density, as a function like any other.
#pragma once

#include <cotan/prob/model.hpp>

namespace cotan::prob {

/// The log joint density of a vector of unconstrained coordinates, with the Jacobian. The unknowns
/// must be continuous, and keep their names and shapes. Copies and threads may share it.
class [[nodiscard]] LogDensity {
 public:
  explicit LogDensity(const Program& program, Location location = Location::current());
  template <class F, class First, class... Rest>
    requires(!std::is_same_v<First, Location>)
  LogDensity(F f, const First& first, const Rest&... rest)
      : LogDensity(Program(std::move(f), first, rest...), Location()) {}

  /// An f64 scalar. It is -inf where a parameter is invalid or the model rejects the point.
  Array operator()(const Array& coordinates) const;

  /// The number of coordinates.
  [[nodiscard]] std::int64_t dim() const;
  /// The unknowns, and what the model records.
  [[nodiscard]] Values constrain(Operand coordinates) const;
  /// The coordinates of these unknowns. Other entries are passed over.
  Array unconstrain(const Values& values, Location location = Location::current()) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace cotan::prob
