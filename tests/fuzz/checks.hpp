// The ways in which a random program must agree with itself.
#pragma once

#include "fuzz/reference.hpp"

namespace cotan::test::fuzz {

struct Check {
  std::string_view name;
  /// It is made on one program in so many, by what it costs.
  std::uint64_t period;
  /// Nothing where it does not apply. `variant` chooses among its forms.
  std::optional<Verdict> (*make)(const Program& program, Reference& reference,
                                 std::uint64_t variant);
};

std::span<const Check> checks();

Reference reference_for(const Program& program);

}  // namespace cotan::test::fuzz
