// The gamma family where other libraries lose digits.
#include "edge_cases/checks.hpp"

#include <cotan/special.hpp>

namespace cotan::test {
namespace {

TEST(SpecialFunctions, PolygammaBelowZero) {
  check_elements(OP(digamma(a)), {number(-2.25)}, number(4.158583564657972));
  check_elements(OP(polygamma(1, a)), {number(-11.5)}, number(9.78631917648778));
  check(slope(slope(OP(lgamma(a)))), {number(-11.5)}, number(9.78631917648778));
  check(OP(polygamma(2, a)), {number(-7.25)}, number(124.00852603656573));
}

TEST(SpecialFunctions, LogGammaNearZerosAndPoles) {
  check_elements(OP(lgamma(a)), {list({1 + 0x1p-30, -2.5, -3})},
                 list({-5.375739784311044e-10, -0.05624371649767405, inf}));
  check(OP(betaln(a, b)), {number(1e18), number(4)}, number(-163.99436722634323));
}

}  // namespace
}  // namespace cotan::test
