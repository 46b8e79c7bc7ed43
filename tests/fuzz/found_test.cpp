// The smallest case of each fault that random programs and sanitizers have found.
#include "support/inspect.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test {
namespace {

TEST(Found, ALoopMayFactoriseWhatItCaptures) {
  const auto add_thrice = [](const Array& a) {
    return fori_loop(0, 3, [&](Array, Array total) { return total + linalg::lu(a).u; }, a);
  };
  const Array a = array({{2.0, 1.0}, {1.0, 4.5}}, f64);
  expect_result([&](Array x, Array, Array) { return add_thrice(x); }, {a},
                {f64, {2, 2}, {8, 4, 1, 16.5}});
}

// Which argument of a call is evaluated first differs between compilers.
TEST(Found, ZerosLikeAWeakScalar) {
  expect_result(OP(zeros_like(1.5) + a), {scalar(2, f32)}, number(2, f32));
}

TEST(Found, LapacksWorkspaceIsAlignedAtAGuardPage) {
  const Array values = linalg::eigh(diag(arange(20, f64)) + 1e-20).eigenvalues;
  EXPECT_NEAR(sum(values).item<double>(), 190, 1e-9);
}

TEST(Found, TheOnlyViewOfAnArrayIsUpdatedInPlace) {
  const auto twice = jit([](Array x) { return x + x; });
  Array x = ones({1000}).astype(f32);
  x = twice(std::move(x));
  x = x.reshape({10, 100});
  x = x.reshape({1000});
  EXPECT_EQ(counted([&] { x = twice(std::move(x)); }).buffers, 0);
  EXPECT_EQ(sum(x).item<int>(), 4000);
}

// The count is weak at 64 bits, and its batch is a broadcast, which simplifying takes apart.
TEST(Found, ABroadcastBatchOfTripCountsKeepsItsWidth) {
  const auto count_to = [](Array n) {
    return fori_loop(0, n, [](Array, Array total) { return total + 1; }, zeros({}, f32));
  };
  const Op op = [&](const Array& n, const Array&, const Array&) {
    return vmap(count_to)(broadcast_to(n, {3}));
  };
  expect_result(op, {scalar(2)}, list({2, 2, 2}, f32));
}

TEST(Found, AConstantWithOneNanKeepsItThroughMaximum) {
  const Op op = OP(maximum(a, where(arange(8) == 2, nan, 1).astype(f32)));
  expect_result(op, {zeros({8}, f32)}, list({1, 1, nan, 1, 1, 1, 1, 1}, f32));
}

// Long scalar code with integers in it goes through LLVM's fast selector. It takes guard pages to
// see the read.
TEST(Found, ChoosingTheLastElementReadsNothingBeyondIt) {
  const Op op = +[](const Array& a, const Array& b, const Array& c) {
    Array total = c.astype(i32);
    for (int i = 0; i < 24; ++i) total = total * 3 ^ c.astype(i32);
    return sum(where(b, a, 3)) + sum(total);
  };
  const detail::OptionsScope scope({detail::EngineChoice::native, {detail::Isa::avx2}});
  const Arrays operands = to_arrays({filled({9}, 2), number(1), filled({9}, 0)});
  EXPECT_EQ(jit([&](const Arrays& in) { return call(op, in); })(operands).item<double>(), 18);
}

TEST(Found, UnusedLanesOfAQuotientAddNothingToASum) {
  for (const detail::Isa isa : {detail::Isa::baseline, detail::Isa::avx2, detail::Isa::avx512}) {
    const detail::OptionsScope scope({detail::EngineChoice::native, {isa}});
    const auto ones_added =
        jit([](Array x) { return sum(take_along_axis(x / x, argsort(x, 1), 1)); });
    for (const int rows : {7, 17})
      EXPECT_EQ(ones_added(wave({rows, 2}, 1, f64)).item<double>(), 2 * rows);
  }
}

}  // namespace
}  // namespace cotan::test
