// Where transforms meet: nested derivatives, inactive lanes, batched keys and captured memory.
#include "edge_cases/checks.hpp"
#include "support/mallocs.hpp"

#include <unistd.h>

#include <fstream>

namespace cotan::test {
namespace {

using Unary = std::function<Array(const Array&)>;
using Derivative = Array (*)(const Unary&, const Array&);

Array forward(const Unary& f, const Array& x) { return jvp(f, x, 1.0).second; }
Array reverse(const Unary& f, const Array& x) { return grad(f)(x); }

TEST(NestedDerivatives, KeepTheirPerturbationsApart) {
  for (const Derivative outer : {forward, reverse})
    for (const Derivative inner : {forward, reverse}) {
      const Unary added = [=](Array x) { return x * inner([&](Array y) { return x + y; }, 2.0); };
      const Unary scaled = [=](Array x) { return x * inner([&](Array y) { return x * y; }, 2.0); };
      check([&](Array a, Array, Array) { return outer(added, a); }, {number(3)}, number(1));
      check([&](Array a, Array, Array) { return outer(scaled, a); }, {number(3)}, number(6));
    }
}

struct Level {
  Array operator()(const Array& x) const {
    return depth == 0 ? c * x * x : x * derivative(Level{derivative, depth - 1, c * x}, x);
  }

  Derivative derivative;
  int depth;
  Array c;
};

TEST(NestedDerivatives, MayHaveOneCallableTypeAtEveryLevel) {
  for (const Derivative d : {forward, reverse})
    for (const int depth : {1, 2})
      check([&](Array a, Array, Array) { return d(Level{d, depth, 1.0}, a); }, {number(2)},
            number(depth == 1 ? 24 : 192));
}

Array guarded(const Array& x, const Array& i) {
  return cond(i < 3, [&] { return x(i); }, [] { return -1; });
}

TEST(InactiveBranches, CannotFail) {
  const Host x = list({10, 20, 30}), i = list({1, 9}, i32);
  const Op lanes = OP(vmap(guarded, {.in = {none, 0}})(a, b));
  check(lanes, {x, i}, list({20, -1}));
  check(slope(lanes), {x, i}, list({0, 1, 0}));
  check(OP(guarded(a, b)), {x, number(9, i32)}, number(-1));
  check(OP(guarded(a, 9)), {x}, number(-1));
}

TEST(LoopsOfNoSteps, CannotFailOnWhatTheyCapture) {
  const Op op = OP(fori_loop(0, c, [&](Array, Array total) { return total + a(b); }, a(0)));
  check(op, {list({10, 20}), number(9, i32), number(0, i32)}, number(10));
}

TEST(Keys, GiveTheSameBitsInABatch) {
  const auto draw = [](const Key& key) { return random::uniform(key, {4}); };
  const auto [a, b] = random::split<2>(random::key(7));
  const Array expected = stack({draw(a), draw(b)});
  const Key both{stack({a.words, b.words})};
  EXPECT_FALSE(array_equal(expected(0), expected(1)));
  EXPECT_TRUE(array_equal(vmap(draw)(both), expected));
  EXPECT_TRUE(array_equal(jit(vmap(draw))(both), expected));
}

double resident_megabytes() {
  double total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

TEST(Memory, AnArrayCapturedByAScanGoesWithItsFunction) {
  if (!can_count_mallocs()) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  double early = 0;
  for (int round = 1; round <= (is_thorough() ? 1000 : 60); ++round) {
    const Array table = full({1 << 20}, round, f64);
    const auto total = jit([&](Array positions) {
      return scan([&](Array sum, Array i) { return std::pair{sum + table(i), none}; }, 0.0,
                  positions)
          .first;
    });
    EXPECT_EQ(total(arange(3)).item<double>(), 3 * round);
    if (round <= 10) early = resident_megabytes();
    ASSERT_LT(resident_megabytes() - early, 100) << "in round " << round;
  }
}

}  // namespace
}  // namespace cotan::test
