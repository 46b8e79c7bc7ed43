// Finds the values of a program's named sizes from its arguments, without allocating.
#pragma once

#include "core/size_conditions.hpp"

#include <cotan/detail/small_vector.hpp>

namespace cotan::detail {

/// The named sizes in these types, in the order in which they first appear.
std::vector<Symbol> symbols_in(std::span<const Spec> specs);

/// A type whose sizes can be evaluated.
struct SizedSpec {
  SizedSpec(const Spec& spec, std::span<const Symbol> symbols);

  std::vector<SizeFormula> axes;
  SizeFormula count;
};

/// Values for some of the symbols. Those that are still unknown stand at 0.
class SizeValues {
 public:
  explicit SizeValues(std::size_t count)
      : values_(count, 0), is_known_(count, false), unknown_(count) {}

  /// If `formula` has just one unknown, gives it the value that makes the formula `seen`. Returns
  /// whether that happened. A contradiction shows later, when the sizes are checked.
  bool learn(const SizeFormula& formula, std::int64_t seen);

  [[nodiscard]] bool is_complete() const { return unknown_ == 0; }
  [[nodiscard]] const std::int64_t* data() const { return values_.data(); }
  /// "n = 3, m = 4".
  [[nodiscard]] std::string describe(std::span<const Symbol> symbols) const;
  /// The first symbol that has no value, and that matters to `formula`.
  [[nodiscard]] std::optional<std::size_t> missing_from(const SizeFormula& formula) const;

 private:
  SmallVector<std::int64_t, 16> values_;
  SmallVector<bool, 16> is_known_;
  std::size_t unknown_;
};

/// The conditions of a program, ready to check.
class EntryChecks {
 public:
  EntryChecks() = default;
  EntryChecks(std::vector<SizeCondition> conditions, std::vector<Symbol> symbols);

  /// An Error that blames the line which relied on the first one that fails.
  void require(const SizeValues& values) const;

 private:
  std::vector<SizeCondition> conditions_;
  std::vector<SizeFormula> formulas_;
  std::vector<Symbol> symbols_;
};

}  // namespace cotan::detail
