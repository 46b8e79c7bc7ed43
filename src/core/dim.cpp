#include "core/dim.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

namespace cotan {
namespace detail {
namespace {

// Never shrinks: it is as large as the number of distinct size expressions in the process.
struct Interned {
  std::mutex mutex;
  std::deque<std::string> names;
  std::map<std::string, Symbol, std::less<>> symbols;
  std::deque<Polynomial> polynomials;
  std::map<Polynomial, std::uint64_t> indices;
};

Interned& interned() {
  static auto* const table = new Interned;  // outlives arrays that are globals
  return *table;
}

[[noreturn]] void overflow() { fail("a size overflows: sizes are limited to 2^62"); }

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

// The number of `key`, which is added if it is new. A failed allocation changes nothing.
template <class Key, class Numbers>
auto number_in(std::deque<Key>& keys, Numbers& numbers, Key key) {
  if (const auto found = numbers.find(key); found != numbers.end()) return found->second;
  const auto number = static_cast<typename Numbers::mapped_type>(keys.size());
  Numbers entry{{key, number}};
  keys.push_back(std::move(key));
  numbers.merge(entry);
  return number;
}

std::string name_of(Symbol symbol) {
  Interned& table = interned();
  const std::lock_guard lock(table.mutex);
  return table.names[static_cast<std::size_t>(symbol)];
}

bool has_lower_order(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
  return a.factors > b.factors;
}

}  // namespace

Polynomial polynomial_of(Dim size) {
  if (size.is_constant()) return size == 0 ? Polynomial{} : Polynomial{{size.value(), {}}};
  Interned& table = interned();
  const std::lock_guard lock(table.mutex);
  return table.polynomials[DimAccess::bits(size) / 2];
}

Dim dim_of(Polynomial terms) {
  std::ranges::sort(terms, {}, &Monomial::factors);
  Polynomial merged;
  for (Monomial& term : terms) {
    if (merged.empty() || merged.back().factors != term.factors)
      merged.push_back(std::move(term));
    else
      merged.back().coefficient = checked_sum(merged.back().coefficient, term.coefficient);
    if (merged.back().coefficient == INT64_MIN) overflow();  // which has no negative
  }
  std::erase_if(merged, [](const Monomial& term) { return term.coefficient == 0; });
  if (merged.empty()) return 0;
  if (merged.back().factors.empty()) return merged.back().coefficient;
  const auto is_too_long = [](const Monomial& term) { return term.factors.size() > most_factors; };
  if (merged.size() > most_terms || std::ranges::any_of(merged, is_too_long))
    fail("a size may have {} terms of {} names each, and this one would have more", most_terms,
         most_factors);

  Interned& table = interned();
  const std::lock_guard lock(table.mutex);
  return DimAccess::from_bits(2 * number_in(table.polynomials, table.indices, std::move(merged)) +
                              1);
}

Dim dim_of(Symbol symbol) { return dim_of(Polynomial{{1, {symbol}}}); }

std::optional<Dim> exact_quotient(Dim a, Dim b) {
  if (b == 0) return {};
  const Monomial divisor = std::ranges::max(polynomial_of(b), has_lower_order);
  Dim quotient = 0;
  while (a != 0) {  // long division: each step removes the leading term
    const Monomial lead = std::ranges::max(polynomial_of(a), has_lower_order);
    if (lead.coefficient % divisor.coefficient != 0) return {};
    if (!std::ranges::includes(lead.factors, divisor.factors)) return {};
    Monomial term{lead.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(lead.factors, divisor.factors, std::back_inserter(term.factors));
    const Dim step = dim_of(Polynomial{term});
    quotient += step;
    a -= step * b;
  }
  return quotient;
}

SizeFormula::SizeFormula(Dim size, std::span<const Symbol> symbols) : terms_(polynomial_of(size)) {
  for (Monomial& term : terms_)
    for (Symbol& factor : term.factors) {
      const auto found = std::ranges::find(symbols, factor);
      if (found == symbols.end()) fail("no argument gives the size \"{}\"", name_of(factor));
      factor = static_cast<Symbol>(found - symbols.begin());
    }
}

std::int64_t SizeFormula::operator()(const std::int64_t* values) const {
  std::int64_t total = 0;
  for (const Monomial& term : terms_) {
    std::int64_t product = term.coefficient;
    for (const Symbol factor : term.factors)
      product = checked_product(product, values[static_cast<std::size_t>(factor)]);
    total = checked_sum(total, product);
  }
  return total;
}

}  // namespace detail

using namespace detail;

Dim Dim::named(std::string_view name) {
  if (name.empty()) fail("the name of a size cannot be empty");
  Interned& table = interned();
  std::unique_lock lock(table.mutex);
  const Symbol symbol = number_in(table.names, table.symbols, std::string(name));
  lock.unlock();
  return dim_of(symbol);
}

Dim Dim::add(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return a.value() + b.value();
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Polynomial terms = polynomial_of(a);
  for (Monomial& term : polynomial_of(b)) terms.push_back(std::move(term));
  return dim_of(std::move(terms));
}

Dim Dim::multiply(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return checked_product(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Polynomial terms;
  for (const Monomial& left : polynomial_of(a))
    for (const Monomial& right : polynomial_of(b)) {
      terms.push_back({checked_product(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(terms.back().factors));
    }
  return dim_of(std::move(terms));
}

Dim Dim::divide(Dim a, Dim b) {
  if (b == 0) fail("the size {} is divided by zero", a);
  if (a.is_constant() && b.is_constant()) return a.value() / b.value();
  if (const std::optional<Dim> quotient = exact_quotient(a, b)) return *quotient;
  fail("the size {} is not known to be a multiple of {}. Write it as a product in the Spec", a, b);
}

void Dim::too_large() { overflow(); }

void Dim::not_constant() const {
  fail("the size {} is not a number until the program runs; use it as a Dim or as an Array", *this);
}

std::string to_string(Dim size) {
  if (size.is_constant()) return std::to_string(size.value());
  Polynomial terms = polynomial_of(size);
  std::sort(terms.rbegin(), terms.rend(), has_lower_order);
  std::string text;
  for (const Monomial& term : terms) {
    const bool negative = term.coefficient < 0;
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    const bool shows_number = std::abs(term.coefficient) != 1 || term.factors.empty();
    std::string product = shows_number ? std::to_string(std::abs(term.coefficient)) : "";
    for (const Symbol factor : term.factors)
      product += (product.empty() ? "" : "*") + name_of(factor);
    text += product;
  }
  return text;
}

}  // namespace cotan
