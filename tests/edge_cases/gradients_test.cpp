// Gradients at zeros, kinks, infinities and repeated indices.
#include "edge_cases/checks.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test {
namespace {

TEST(Gradients, PowersAtZero) {
  check_elements(slope(OP(pow(a, b))), {filled(5, 0), list({0, 0.5, 1, 2, 3})},
                 list({0, inf, 1, 0, 0}));
  check_elements(slope(OP(pow(a, b)), 1), {list({0, 3}), list({2, 2})},
                 list({0, 9.887510598012987}));
}

TEST(Gradients, ABranchNotTakenContributesNothing) {
  check_elements(slope(OP(where(a > 0, sqrt(a), 3 * a))), {list({-9, 0, 16})}, list({3, 3, 0.125}));
  check_elements(slope(OP(where(a <= 0, 0, a * log(a)))), {list({-1, 0, 1}, f32)},
                 list({0, 0, 1}, f32));
}

TEST(Gradients, ABranchInUseIsNotCleanedUp) {
  check_elements(slope(OP(sqrt(a))), {list({0, -9})}, list({inf, nan}));
}

TEST(Gradients, ProductsWithZeros) {
  const Op of_product = slope(OP(prod(a)));
  check(of_product, {list({4, 0, 5})}, list({0, 20, 0}));
  check(of_product, {list({0, 7, 0})}, list({0, 0, 0}));
  check(of_product, {long_list(1, 0, {70})}, long_list(0, 1, {70}));
  check(of_product, {long_list(1, 0, {3, 130})}, filled(long_size, 0));
}

TEST(Gradients, RunningProductsWithZeros) {
  check(slope(OP(cumprod(a))), {list({4, 0, 5})}, list({1, 24, 0}));
}

TEST(Gradients, NormAtZero) {
  for (const Host& origin : {filled(3, 0), filled(long_size, 0)}) {
    check(slope(OP(linalg::norm(a))), {origin}, origin);
    check(slope(OP(pow(linalg::norm(a), 2))), {origin}, origin);
  }
}

TEST(Gradients, TiesShare) {
  check(slope(OP(max(a))), {list({6, 2, 6})}, list({0.5, 0, 0.5}));
  check(slope(OP(max(a))), {long_list(2, 6, {0, 17, 64, 130})},
        long_list(0, 0.25, {0, 17, 64, 130}));
  check(slope(OP(min(a, 1))), {{f64, {2, 2}, {1, 1, 1, 2}}}, {f64, {2, 2}, {0.5, 0.5, 1, 0}});
  for (const int operand : {0, 1})
    check_elements(slope(OP(maximum(a, b)), operand), {number(4), number(4)}, number(0.5));
}

TEST(Gradients, Kinks) {
  check_elements(slope(OP(abs(a))), {list({-1, -0.0, 0, 1})}, list({-1, 0, 0, 1}));
  check_elements(slope(OP(relu(a))), {list({-1, 0, 1})}, list({0, 0, 1}));
  check_elements(slope(OP(clip(a, 0, 1))), {list({0, 0.5, 1, 2})}, list({0.5, 1, 0.5, 0}));
}

TEST(Gradients, LogsumexpAtExtremes) {
  const Op op = OP(logsumexp(a));
  const auto check_both = [&](const Host& x, Real value, const Host& gradient,
                              Location location = Location::current()) {
    check(op, {x}, number(value), {}, location);
    check(slope(op), {x}, gradient, {}, location);
  };
  check_both(list({-inf, -inf}), -inf, list({0, 0}));
  check_both(list({-inf, 2}), 2, list({0, 1}));
  check_both(list({900, 900}), 900.6931471805599, list({0.5, 0.5}));
  check_both(filled(long_size, -inf), -inf, filled(long_size, 0));
  check_both(long_list(-inf, 2, {130}), 2, long_list(0, 1, {130}));
  check_both(long_list(-900, 900, {5, 99}), 900.6931471805599, long_list(0, 0.5, {5, 99}));
}

TEST(Gradients, AnImpossibleTermOfLogsumexpDoesNotSpoilTheOthers) {
  const Op nested = OP(logsumexp(stack({logsumexp(stack({a - inf, a - inf}), 0), 2 * a}), 0));
  check_elements(slope(nested), {number(1)}, number(2));
}

TEST(Gradients, ActivationsSaturateCleanly) {
  const Host x = list({-200, 200}, f32);
  check_elements(OP(softplus(a)), {x}, list({0, 200}, f32));
  check_elements(OP(sigmoid(a)), {x}, list({0, 1}, f32));
  check_elements(OP(tanh(a)), {x}, list({-1, 1}, f32));
  check_elements(slope(OP(softplus(a))), {x}, list({0, 1}, f32));
  check_elements(slope(OP(sigmoid(a))), {x}, list({0, 0}, f32));
  check_elements(slope(OP(tanh(a))), {x}, list({0, 0}, f32));
}

TEST(Gradients, TinySlopesKeepTheirDigits) {
  check_elements(slope(OP(sigmoid(a))), {list({-45, 45})}, filled(2, 2.8625185805493936e-20));
  check_elements(slope(OP(tanh(a))), {list({-25, 25})}, filled(2, 7.714999391855671e-22));
}

TEST(Gradients, SmoothWhereAStableFormulaSwitches) {
  for (const int operand : {0, 1})
    check_elements(slope(OP(logaddexp(a, b)), operand), {number(3), number(3)}, number(0.5));
  check_elements(slope(OP(softplus(a))), {number(0)}, number(0.5));
  check_elements(slope(slope(OP(softplus(a)))), {number(0)}, number(0.25));
  check_elements(slope(OP(log_sigmoid(a))), {number(0)}, number(0.5));
}

TEST(Gradients, RepeatedReadsAddUp) {
  const Op weighted = slope(OP(a(b) * c));
  const Host indices = list({2, 0, 2, 2}, i32), weights = list({1, 2, 3, 4});
  check(weighted, {filled(3, 1), indices, weights}, list({2, 0, 8}));
  check(weighted, {filled(3, 1), tiled(indices, 132), tiled(weights, 132)}, list({66, 0, 264}));
}

TEST(Gradients, OnlyTheLastOfRepeatedWritesCounts) {
  const Op write = OP(zeros({2}, f64).to(a.device()).at(b).set(a));
  check(write, {list({5, 8}), list({1, 1}, i32)}, list({0, 8}));
  check(slope(write), {list({5, 8}), list({1, 1}, i32)}, list({0, 1}));
  const std::vector<Host> many = {long_list(5, 8, {130}), long_list(1, 0, {3, 40}, i32)};
  check(write, many, list({5, 8}));
  check(slope(write), many, long_list(0, 1, {40, 130}));
}

TEST(Gradients, HaveTheShapeOfASingleElement) {
  for (const Shape& shape : {Shape{}, Shape{1}, Shape{1, 1}})
    check(slope(OP(mean(pow(a, 3)))), {filled(shape, 2)}, filled(shape, 12));
}

TEST(Gradients, SumOverABroadcastEvenAnEmptyOne) {
  check(slope(OP(a * b)), {list({7}), filled({2, 3}, 1)}, list({6}));
  check(slope(OP(a * b)), {list({7}), filled({0}, 1)}, list({0}));
}

}  // namespace
}  // namespace cotan::test
