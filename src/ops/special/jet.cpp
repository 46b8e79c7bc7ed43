#include "ops/special/jet.hpp"

#include <algorithm>

namespace cotan::detail::special {
namespace {

// In an order in which each power comes after those that divide it.
void for_each_power(Orders orders, FunctionRef<void(Orders)> visit) {
  for (std::int64_t a = 0; a <= orders.a; ++a)
    for (std::int64_t b = 0; b <= orders.b; ++b) visit({a, b});
}
std::size_t position_of(Orders power, Orders orders) { return power.a * (orders.b + 1) + power.b; }

Orders common_orders(const Jet& x, const Jet& y) {
  return {std::max(x.orders().a, y.orders().a), std::max(x.orders().b, y.orders().b)};
}

double factorial(std::int64_t n) { return n < 2 ? 1 : static_cast<double>(n) * factorial(n - 1); }

Value or_zero(Value term, Value like) { return term.exists() ? term : like.like(0); }

// `sum`, plus the coefficient of `power` in the product of the two.
Value add_product(Value sum, const Jet& x, const Jet& y, Orders power) {
  for_each_power(power, [&](Orders part) {
    const Value left = x[part], right = y[{power.a - part.a, power.b - part.b}];
    if (left.exists() && right.exists())
      sum = sum.exists() ? multiply_add(left, right, sum) : left * right;
  });
  return sum;
}

}  // namespace

Jet::Jet(Orders orders, FunctionRef<Value(Orders)> term) : orders_(orders) {
  for_each_power(orders, [&](Orders power) { terms_.push_back(term(power)); });
}

Jet Jet::variable(Value value, Orders unit, Orders orders) {
  return {orders, [&](Orders power) {
            if (power.a + power.b == 0) return value;
            return power.a == unit.a && power.b == unit.b ? value.like(1) : Value{};
          }};
}

Value Jet::operator[](Orders power) const {
  return power.a <= orders_.a && power.b <= orders_.b ? terms_[position_of(power, orders_)]
                                                      : Value{};
}

Value Jet::derivative(Orders orders) const {
  return or_zero((*this)[orders], value()) * (factorial(orders.a) * factorial(orders.b));
}

Jet Jet::with_value(Value value) const {
  Jet result = *this;
  result.terms_[0] = value;
  return result;
}

Jet Jet::through(FunctionRef<Value(std::int64_t)> derivative) const {
  const Jet change = with_value({});
  std::int64_t order = orders_.a + orders_.b;
  Jet result = derivative(order) / factorial(order);
  while (order-- > 0) result = (result * change).with_value(derivative(order) / factorial(order));
  return result;
}

Jet Jet::plus(const Jet& other) const {
  return {common_orders(*this, other), [&](Orders power) {
            const Value x = (*this)[power], y = other[power];
            return x.exists() && y.exists() ? x + y : x.exists() ? x : y;
          }};
}

Jet Jet::negated() const {
  return {orders_,
          [&](Orders power) { return (*this)[power].exists() ? -(*this)[power] : Value{}; }};
}

Jet Jet::times(const Jet& other) const {
  return {common_orders(*this, other),
          [&](Orders power) { return add_product({}, *this, other, power); }};
}

// Long division: each coefficient makes up what the earlier ones leave.
Jet Jet::over(const Jet& other) const {
  Jet quotient(common_orders(*this, other), [](Orders) { return Value{}; });
  const Jet negated_change = other.with_value({}).negated();
  const Value inverse = 1 / other.value();
  for_each_power(quotient.orders_, [&](Orders power) {
    const Value left = add_product((*this)[power], quotient, negated_change, power);
    if (left.exists()) quotient.terms_[position_of(power, quotient.orders_)] = left * inverse;
  });
  return quotient;
}

Jet Jet::unless(Value condition, const Jet& other) const {
  return {common_orders(*this, other), [&](Orders power) {
            const Value x = (*this)[power], y = other[power];
            if (!x.exists() && !y.exists()) return x;
            return loops::select(condition, or_zero(y, value()), or_zero(x, value()));
          }};
}

JetVariable::JetVariable(Orders orders, const Jet& initial) : orders_(orders) {
  for_each_power(
      orders, [&](Orders power) { terms_.emplace_back(or_zero(initial[power], initial.value())); });
}

Jet JetVariable::get() const {
  return {orders_, [&](Orders power) { return terms_[position_of(power, orders_)].get(); }};
}

void JetVariable::set(const Jet& jet) const {
  for_each_power(orders_, [&](Orders power) {
    terms_[position_of(power, orders_)].set(or_zero(jet[power], jet.value()));
  });
}

}  // namespace cotan::detail::special
