// The operators and functions on nodes. Each only notes which op on arrays it stands for.
#include "libraries/scalar_graph/state.hpp"

#include <cotan/activations.hpp>
#include <cotan/elementwise.hpp>

#include <fmt/format.h>

namespace cotan {
namespace {

using detail::CallSite;
using detail::ScalarAccess;
using detail::ScalarOperand;
using detail::ScalarStep;

ScalarStep::Source source_of(const ScalarOperand& x) {
  if (x.node == nullptr) return {.number = x.number};
  return {.node = x.node->index()};
}

ScalarNode unary(std::string_view op, Array (*apply)(Operand), const ScalarOperand& x) {
  const CallSite site(x.location);
  return ScalarAccess::add(*x.node, {op, ScalarStep::Unary{apply, source_of(x)}});
}

ScalarNode binary(std::string_view op, Array (*apply)(Operand, Operand), const ScalarOperand& a,
                  const ScalarOperand& b) {
  const CallSite site(a.location);
  if (a.node && b.node && &ScalarAccess::state(*a.node) != &ScalarAccess::state(*b.node))
    throw Error(fmt::format("the operands of {} are nodes of two different ScalarGraphs", op));
  return ScalarAccess::add(a.node ? *a.node : *b.node,
                           {op, ScalarStep::Binary{apply, source_of(a), source_of(b)}});
}

}  // namespace

ScalarNode operator+(const ScalarOperand& a, const ScalarOperand& b) {
  return binary("add", add, a, b);
}
ScalarNode operator-(const ScalarOperand& a, const ScalarOperand& b) {
  return binary("subtract", subtract, a, b);
}
ScalarNode operator*(const ScalarOperand& a, const ScalarOperand& b) {
  return binary("multiply", multiply, a, b);
}
ScalarNode operator/(const ScalarOperand& a, const ScalarOperand& b) {
  return binary("divide", divide, a, b);
}
ScalarNode operator-(const ScalarOperand& x) { return unary("negative", negative, x); }

ScalarNode& ScalarNode::operator+=(const ScalarOperand& other) & {
  return *this = ScalarOperand(*this, other.location) + other;
}
ScalarNode& ScalarNode::operator-=(const ScalarOperand& other) & {
  return *this = ScalarOperand(*this, other.location) - other;
}
ScalarNode& ScalarNode::operator*=(const ScalarOperand& other) & {
  return *this = ScalarOperand(*this, other.location) * other;
}
ScalarNode& ScalarNode::operator/=(const ScalarOperand& other) & {
  return *this = ScalarOperand(*this, other.location) / other;
}

#define COTAN_UNARY(name)                                   \
  ScalarNode name(const ScalarNode& x, Location location) { \
    return unary(#name, name, {x, location});               \
  }

#define COTAN_BINARY(name, on_arrays)                                            \
  ScalarNode name(const ScalarNode& a, const ScalarNode& b, Location location) { \
    return binary(#name, on_arrays, {a, location}, b);                           \
  }                                                                              \
  ScalarNode name(const ScalarNode& a, double b, Location location) {            \
    return binary(#name, on_arrays, {a, location}, b);                           \
  }                                                                              \
  ScalarNode name(double a, const ScalarNode& b, Location location) {            \
    return binary(#name, on_arrays, {a, location}, b);                           \
  }

COTAN_UNARY(abs)
COTAN_UNARY(square)
COTAN_UNARY(sqrt)
COTAN_UNARY(exp)
COTAN_UNARY(expm1)
COTAN_UNARY(log)
COTAN_UNARY(log1p)
COTAN_UNARY(sin)
COTAN_UNARY(cos)
COTAN_UNARY(tan)
COTAN_UNARY(asin)
COTAN_UNARY(acos)
COTAN_UNARY(atan)
COTAN_UNARY(sinh)
COTAN_UNARY(cosh)
COTAN_UNARY(tanh)
COTAN_UNARY(erf)
COTAN_UNARY(relu)
COTAN_UNARY(sigmoid)
COTAN_UNARY(softplus)

COTAN_BINARY(pow, pow)
COTAN_BINARY(atan2, atan2)
COTAN_BINARY(hypot, hypot)
COTAN_BINARY(min, minimum)
COTAN_BINARY(max, maximum)

}  // namespace cotan
