#include "core/dim.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <mutex>

namespace cotan {
namespace detail {
namespace {

// Numbers each distinct list of elements, and never forgets one. The lists are packed together, as
// each would otherwise keep a page of the heap from being given back.
template <class Element>
class Numbering {
 public:
  /// Adds the list if it is new. A failed allocation changes nothing.
  std::uint64_t number_of(std::span<const Element> list) {
    if (const auto found = numbers_.find(list); found != numbers_.end()) return found->second;
    if (lists_.size() == lists_.capacity()) lists_.reserve(2 * lists_.size() + 1);
    const auto added =
        numbers_.emplace(List(list.begin(), list.end(), &memory_), lists_.size()).first;
    lists_.emplace_back(added->first);
    return added->second;
  }

  std::span<const Element> operator[](std::uint64_t number) const { return lists_[number]; }

 private:
  using List = std::pmr::vector<Element>;
  struct Order {
    using is_transparent = void;
    bool operator()(std::span<const Element> a, std::span<const Element> b) const {
      return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
    }
  };

  std::pmr::monotonic_buffer_resource memory_{std::pmr::new_delete_resource()};
  std::pmr::map<List, std::uint64_t, Order> numbers_{&memory_};
  std::vector<std::span<const Element>> lists_;
};

struct Interned {
  std::mutex mutex;
  Numbering<char> names;
  Numbering<std::int64_t> polynomials;  // each term as its coefficient, its degree and its factors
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

std::vector<std::int64_t> packed(const Polynomial& terms) {
  std::vector<std::int64_t> words;
  for (const Monomial& term : terms) {
    words.insert(words.end(), {term.coefficient, std::ssize(term.factors)});
    for (const Symbol factor : term.factors) words.push_back(static_cast<std::int64_t>(factor));
  }
  return words;
}

Polynomial unpacked(std::span<const std::int64_t> words) {
  Polynomial terms;
  for (; !words.empty(); words = words.subspan(2 + words[1])) {
    Monomial& term = terms.emplace_back(Monomial{words[0], {}});
    for (const std::int64_t factor : words.subspan(2, words[1]))
      term.factors.push_back(static_cast<Symbol>(factor));
  }
  return terms;
}

std::string name_of(Symbol symbol) {
  Interned& table = interned();
  const std::lock_guard lock(table.mutex);
  const std::span<const char> name = table.names[static_cast<std::uint64_t>(symbol)];
  return {name.begin(), name.end()};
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
  return unpacked(table.polynomials[DimAccess::bits(size) / 2]);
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
  return DimAccess::from_bits(2 * table.polynomials.number_of(packed(merged)) + 1);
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
  const auto symbol = static_cast<Symbol>(table.names.number_of(name));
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
