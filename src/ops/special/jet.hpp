// Truncated Taylor series in two variables, as Loops code. They carry derivatives of any order
// through a loop that runs until it converges, with no tape.
#pragma once

#include "ops/special/scalar_code.hpp"

namespace cotan::detail::special {

/// A power of each variable, or how often to differentiate in each.
struct Orders {
  std::int64_t a = 0, b = 0;
};

class Jet {
 public:
  /// A constant.
  Jet(Value value) : terms_{value} {}
  /// `term` gives each coefficient up to these orders, or no Value for a zero.
  Jet(Orders orders, FunctionRef<Value(Orders)> term);
  /// The variable whose own power is `unit`.
  static Jet variable(Value value, Orders unit, Orders orders);

  [[nodiscard]] Orders orders() const { return orders_; }
  [[nodiscard]] std::span<const Value> terms() const { return terms_; }
  [[nodiscard]] Value value() const { return terms_[0]; }
  /// A coefficient, or no Value for a zero.
  [[nodiscard]] Value operator[](Orders power) const;
  [[nodiscard]] Value derivative(Orders orders) const;
  /// The same derivatives, with a value that has more of its digits.
  [[nodiscard]] Jet with_value(Value value) const;
  /// A function of this, given that function's derivative of each order at `value()`.
  [[nodiscard]] Jet through(FunctionRef<Value(std::int64_t)> derivative) const;

  // Friends, so that arithmetic on plain Values never finds them.
  friend Jet operator+(const Jet& x, const Jet& y) { return x.plus(y); }
  friend Jet operator-(const Jet& x, const Jet& y) { return x.plus(y.negated()); }
  friend Jet operator*(const Jet& x, const Jet& y) { return x.times(y); }
  friend Jet operator/(const Jet& x, const Jet& y) { return x.over(y); }
  friend Jet select(Value condition, const Jet& x, const Jet& y) { return x.unless(!condition, y); }

 private:
  [[nodiscard]] Jet plus(const Jet& other) const;
  [[nodiscard]] Jet negated() const;
  [[nodiscard]] Jet times(const Jet& other) const;
  [[nodiscard]] Jet over(const Jet& other) const;
  [[nodiscard]] Jet unless(Value condition, const Jet& other) const;

  Orders orders_;
  std::vector<Value> terms_;
};

/// A Jet that changes from step to step of `iterate`.
class JetVariable {
 public:
  JetVariable(Orders orders, const Jet& initial);

  [[nodiscard]] Jet get() const;
  void set(const Jet& jet) const;

 private:
  Orders orders_;
  std::vector<Variable> terms_;
};

}  // namespace cotan::detail::special
