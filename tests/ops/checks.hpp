// What can be checked of a row of the op table. All the checks of a row go into one jitted program,
// since compiling costs far more than running.
#pragma once

#include "ops/table.hpp"

namespace cotan::test {

using Hosts = std::vector<Host>;

/// A function, with the operands to call it on.
struct Call {
  Function function;
  Hosts operands;
};

/// A call, and what it must give.
struct Check {
  Call call;
  Hosts expected;
  Margin margin;
  bool scales_with_result = false;  // the margin's floor is the size of the largest element
  std::string about = {};
};
using Checks = std::vector<Check>;

std::vector<Row> rows_made(Made wanted);
inline void PrintTo(const Row& row, std::ostream* out) { *out << row.name; }

Call call_of(const Row& row, const Case& c);
Hosts run_plainly(const Call& c);
void expect_results(const Mode& mode, const Check& check, const Hosts& results);
void expect(const Mode& mode, const Checks& checks);

/// The cases that have a derivative: both dtypes of the first shape, and one of each other.
std::vector<Case> smooth_cases(const Row& row);
Case widened(Case c);
/// One number that depends on every output. It is not linear, so that the transpose of a linear op
/// is itself differentiated at the second order.
Array loss(const Arrays& outputs);
/// The call that gives the gradient of `objective` in each float operand.
Call differentiated(const Call& c, Array (*objective)(const Arrays&) = loss);
Check agreement(Call call, Hosts expected);

Checks value_checks(const Row& row, bool only_for_compiling);
/// Finite differences vouch for the eager f64 derivative, and that for the other modes and for f32.
Checks derivative_checks(const Row& row, const std::vector<Case>& cases, int order);
/// Batches, loops and forward mode, each held against what the checks above vouch for.
Checks batch_checks(const Row& row);
Checks mixed_checks(const Row& row);
/// One batch and one gradient, or in a thorough run all of them.
Checks transform_checks(const Row& row);
/// The first f32 case in a half, against f32 on the same rounded operands.
Checks half_checks(const Row& row, DType half);

/// Rows that share a program, where a compiler takes long to start.
struct Group {
  static constexpr std::size_t size = 8;
  Made made;
  std::size_t first;

  [[nodiscard]] Checks of_each_row(const std::function<Checks(const Row&)>& checks_of) const;
};
std::vector<Group> groups_made(Made made);
inline void PrintTo(const Group& group, std::ostream* out) { *out << "rows from " << group.first; }

}  // namespace cotan::test
