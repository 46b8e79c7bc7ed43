#include "core/size_conditions.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

constinit thread_local SizeConditions* innermost = nullptr;

bool is_noted(Dim size, SizeCondition::Kind kind) {
  return std::ranges::any_of(innermost->list, [&](const SizeCondition& known) {
    return known.size == size && known.kind == kind;
  });
}

}  // namespace

SizeConditions::SizeConditions() : outer_(std::exchange(innermost, this)) {}
SizeConditions::~SizeConditions() { innermost = outer_; }

bool assume(Dim size, SizeCondition::Kind kind, FunctionRef<std::string()> what) {
  const bool wants_zero = kind == SizeCondition::Kind::zero;
  if (size.is_constant()) return wants_zero ? size == 0 : size >= 0;
  const auto is_positive = [](const Monomial& term) { return term.coefficient > 0; };
  if (!wants_zero && std::ranges::all_of(polynomial_of(size), is_positive)) return true;
  if (innermost != nullptr && !is_noted(size, kind))
    innermost->list.push_back({size, kind, what(), current_site()});
  return true;
}

void assume_all(std::span<const SizeCondition> conditions) {
  for (const SizeCondition& condition : conditions)
    if (innermost != nullptr && !is_noted(condition.size, condition.kind))
      innermost->list.push_back(condition);
}

}  // namespace cotan::detail
