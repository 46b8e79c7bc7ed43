#include "runtime/size_solver.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace cotan::detail {

std::vector<Symbol> symbols_in(std::span<const Spec> specs) {
  std::vector<Symbol> symbols;
  for (const Spec& spec : specs)
    for (const Dim size : spec.shape)
      for (const Monomial& term : size.is_constant() ? Polynomial() : polynomial_of(size))
        for (const Symbol factor : term.factors)
          if (std::ranges::count(symbols, factor) == 0) symbols.push_back(factor);
  return symbols;
}

SizedSpec::SizedSpec(const Spec& spec, std::span<const Symbol> symbols)
    : count(spec.shape.count(), symbols) {
  for (const Dim size : spec.shape) axes.emplace_back(size, symbols);
}

std::optional<std::size_t> SizeValues::missing_from(const SizeFormula& formula) const {
  for (const Monomial& term : formula.terms()) {
    const auto is_known = [&](Symbol factor) {
      return is_known_[static_cast<std::size_t>(factor)];
    };
    const auto is_zero = [&](Symbol factor) {
      return is_known(factor) && values_[static_cast<std::size_t>(factor)] == 0;
    };
    const auto found = std::ranges::find_if_not(term.factors, is_known);
    if (found != term.factors.end() && std::ranges::none_of(term.factors, is_zero))
      return static_cast<std::size_t>(*found);
  }
  return {};
}

bool SizeValues::learn(const SizeFormula& formula, std::int64_t seen) {
  const std::optional<std::size_t> unknown = missing_from(formula);
  if (!unknown) return false;
  is_known_[*unknown] = true;
  std::int64_t& value = values_[*unknown] = 1;
  if (missing_from(formula)) {
    is_known_[*unknown] = false;
    value = 0;
    return false;
  }

  const auto at = [&](std::int64_t guess) { return value = guess, formula(values_.data()); };
  const std::int64_t start = at(0), slope = at(1) - start;
  if (at(2) - start == 2 * slope && at(3) - start == 3 * slope) {
    value = slope == 0 ? 0 : std::max<std::int64_t>(0, (seen - start) / slope);
  } else {  // as for the elements of a square matrix
    std::int64_t low = 0, high = 1;
    while (high < std::int64_t{1} << 31 && at(high) < seen) low = std::exchange(high, 2 * high);
    while (low < high) {
      const std::int64_t middle = (low + high) / 2;
      (at(middle) < seen ? low = middle + 1 : high = middle);
    }
    value = low;
  }
  --unknown_;
  return true;
}

std::string SizeValues::describe(std::span<const Symbol> symbols) const {
  std::string text;
  for (std::size_t i = 0; i < symbols.size(); ++i)
    if (is_known_[i])
      text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", dim_of(symbols[i]), values_[i]);
  return text;
}

EntryChecks::EntryChecks(std::vector<SizeCondition> conditions, std::vector<Symbol> symbols)
    : conditions_(std::move(conditions)), symbols_(std::move(symbols)) {
  for (const SizeCondition& condition : conditions_)
    formulas_.emplace_back(condition.size, symbols_);
}

void EntryChecks::require(const SizeValues& values) const {
  for (std::size_t i = 0; i < conditions_.size(); ++i) {
    const SizeCondition& condition = conditions_[i];
    const std::int64_t size = formulas_[i](values.data());
    if (condition.kind == SizeCondition::Kind::zero ? size == 0 : size >= 0) continue;
    const std::string origin =
        is_known(condition.location) ? fmt::format(" (at {})", to_string(condition.location)) : "";
    fail("{}{}, and the arguments have {}", condition.what, origin, values.describe(symbols_));
  }
}

}  // namespace cotan::detail
