// One run of a model's function. A handler gives each unknown its value, and the rest is the same
// whether the run is traced or eager.
#pragma once

#include "libraries/prob/common.hpp"

#include <cotan/prob/model.hpp>

namespace cotan::prob::impl {

struct Statement {
  enum class Kind : std::uint8_t { unknown, observation, factor, rejection, record };

  Kind kind;
  std::string name;
  Location location;
  Shape shape = {};
  Constraint support = real;
  std::optional<Distribution> distribution = {};
  Array value = {}, mask = {};
  bool is_inside = false;  // the support, by construction
  bool is_drawn = false;   // from its distribution

  // Each of these is empty where there is nothing to say.
  Array log_jacobian = {};
  Array log_prob = {};     // of each event, and any value where it is not possible
  Array is_possible = {};  // a scalar

  [[nodiscard]] bool is_unknown() const { return kind == Kind::unknown; }
  [[nodiscard]] std::size_t free_size() const {
    return static_cast<std::size_t>(support.free_size(shape));
  }
  /// The sum of `log_prob`, or -inf.
  Array log_density() const;

  // Ways to choose the value.
  void take_coordinates(const Array& free);
  void take_draw(const Key& key);
  /// Some member of the support, which depends on a scalar that is 0.
  void take_any(const Array& zero);
  /// The user's value, which must broadcast.
  void take_given(const Array& given);
};
using Statements = std::vector<Statement>;

struct Handler {
  std::function<void(Statement&)> unknown;
  std::function<void(Statement&)> observation = {};  // may replace the data
  std::function<void(const Statement&)> finished = {};
  /// Gets each name that the program conditions, fixes or starts, and that the run never met.
  std::function<void(const std::string&)> unmatched = {};
  /// For a run in which the unknowns are traced: what can be read is data, and bad data is an
  /// Error.
  bool checks_data = false;
  /// For an eager run: throws Impossible before the model can act on a value that cannot occur.
  bool stops_early = false;
};
struct Impossible {
  Statement statement;
};

Statements run_model(const Program& program, const Handler& handler);

const Values& starts_of(const Program& program);

struct Totals {
  Array prior = 0.0, likelihood = 0.0, log_jacobian = 0.0;
  Array is_possible = true;

  Array log_joint() const {
    return where(is_possible, prior + likelihood + log_jacobian, -infinity);
  }
};
/// The prior of `skipped` is left out.
Totals add_up(const Statements& statements, std::string_view skipped = {});

/// The elements of them all, as one vector of f64.
Array flattened(const List& arrays);

inline const Statement& unknown_named(const Statements& statements, const std::string& name) {
  return *std::ranges::find_if(
      statements, [&](const Statement& each) { return each.is_unknown() && each.name == name; });
}

/// Why a statement whose values can be read has no finite density, or nothing if it has one.
std::optional<std::string> fault_of(const Statement& statement);
/// The same for what can be read of a traced one.
std::optional<std::string> known_fault_of(const Statement& statement);

}  // namespace cotan::prob::impl
