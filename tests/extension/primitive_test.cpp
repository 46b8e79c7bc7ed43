#include "support/modes.hpp"
#include "transforms/checks.hpp"

#include <cotan/extend.hpp>

namespace {

using Arrays = std::vector<Array>;

Array cube(Array x, ct::Rules rules = {}) {
  const auto function = [](const ct::Buffers& buffers) {
    const std::span<const float> in = buffers.operand<float>(0);
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (in[i] < 0) throw std::domain_error("negative");
      buffers.result<float>(0)[i] = in[i] * in[i] * in[i];
    }
  };
  return ct::foreign_call("cube", function, {x}, {{ct::f32, x.shape()}}, std::move(rules))[0];
}

// It serves as either kind of rule.
Arrays cube_slope(const Arrays& operands, const Arrays& /*results*/, const Arrays& tangents) {
  return {3 * operands[0] * operands[0] * tangents[0]};
}

TEST(ForeignCall, RunsInEveryModeAndThrowsToTheCaller) {
  const auto f = [](const Arrays& x) { return Arrays{cube(x[0] + 1) * 2}; };
  for (const auto& mode : ct::test::every_mode) {
    EXPECT_THROW(mode.run(f, {ct::array({-3.0, 1.0})}), std::domain_error);
    EXPECT_EQ(values(mode.run(f, {ct::array({0.0, 1.0})})[0]), (Values{2, 16})) << mode.name;
  }
}

TEST(ForeignCall, MayCallCotanAndGiveSeveralResults) {
  const auto function = [](const ct::Buffers& buffers) {
    const auto spread = ct::jit([](Array x) { return ct::max(ct::sort(x) - ct::mean(x)); });
    buffers.result<float>(0)[0] = spread(ct::array(buffers.operand<float>(0))).item<float>();
    buffers.result<int>(1)[0] = 7;
  };
  const auto f = [&](Array x) {
    const Array twice = 2 * x;
    const Arrays results = ct::foreign_call("spread", function, {twice}, {{ct::f32}, {ct::i32}});
    return ct::sum(twice * results[0]) + results[1];
  };
  EXPECT_EQ(value(f(ct::arange(0.0, 101.0))), 1010007);
  EXPECT_EQ(value(ct::jit(f)(ct::arange(0.0, 101.0))), 1010007);
}

TEST(ForeignCall, EitherRuleServesEveryTransform) {
  for (const ct::Rules& rules : {ct::Rules{.jvp = cube_slope}, ct::Rules{.vjp = cube_slope}}) {
    const auto f = [&](Array x) { return cube(x, rules); };
    const Array xs = ct::array({1.0, 2.0});
    EXPECT_EQ(value(ct::grad(f)(2.0)), 12);
    EXPECT_EQ(value(ct::jit(ct::grad(ct::grad(f)))(3.0)), 18);
    EXPECT_EQ(values(ct::jacfwd(f)(xs)), (Values{3, 0, 0, 12}));
    EXPECT_EQ(values(ct::vmap(ct::grad(f))(xs)), (Values{3, 12}));
    EXPECT_EQ(values(ct::grad([&](Array x) { return ct::sum(ct::vmap(f)(x)); })(xs)),
              (Values{3, 12}));
  }
}

TEST(ForeignCall, BadInput) {
  const Array x = ct::ones({2});
  const auto wrong = [](const auto&...) { return Arrays{ct::ones({5})}; };
  EXPECT_ERROR(ct::grad([](Array t) { return cube(t); })(1.0), "cube has no rule for derivatives");
  EXPECT_ERROR(ct::grad([&](Array t) { return cube(t, {.vjp = wrong}); })(1.0),
               "the vjp rule of cube, number 0 must be f32{}, not f32{5}");
  EXPECT_ERROR(ct::vmap([&](Array t) { return cube(t, {.batch = wrong}); })(x),
               "the batch rule of cube, number 0 must be f32{2}, not f32{5}");
  EXPECT_ERROR(cube(x.astype(ct::f64)), "cube takes operand 0 as f32, and it is f64{2}");
  EXPECT_ERROR(cube(x, {.jvp = cube_slope, .vjp = cube_slope}), "both a jvp and a vjp");
}

TEST(Primitive, ABodyGivesTheRulesThatAreMissing) {
  const Array weights = ct::array({1.0, 2.0});
  const auto body = [&](const Arrays& x) {
    return Arrays{ct::sum(ct::floor(x[0]) + x[0] * weights)};
  };
  const auto through = [](const Arrays&, const Arrays&, const Arrays& t) {
    return Arrays{7 * t[0]};
  };
  const ct::Primitive plain("stairs", body), ruled("stairs", body, {.jvp = through});

  for (const auto& [primitive, slope] : {std::pair{plain, 3.0}, std::pair{ruled, 7.0}}) {
    const auto f = [&p = primitive](Array x) { return p({x})[0]; };
    const auto total = [&](Array x) { return ct::sum(ct::vmap(f)(x)); };
    EXPECT_EQ(value(ct::jit(f)(1.5)), 6.5);
    EXPECT_EQ(ct::make_graph(f, ct::Spec{}).nodes()[0].name(), "stairs");
    EXPECT_EQ(value(ct::grad(f)(1.5)), slope);
    EXPECT_EQ(values(ct::jit(ct::grad(total))(weights)), (Values{slope, slope}));
  }
}

TEST(Primitive, ALinearOneMayHaveARuleForItsOtherOperands) {
  static const ct::Primitive divide(
      "solve", [](const auto& operands) { return std::vector{operands[0]}; },
      [](const ct::Buffers& b) {
        b.result<float>(0)[0] = b.operand<float>(0)[0] / b.operand<float>(1)[0];
      },
      {.jvp = [](const Arrays& x, const Arrays& y,
                 const Arrays& t) { return divide({t[0] - t[1] * y[0], x[1]}); },
       .transpose = [](const Arrays& x, const Arrays& c) { return divide({c[0], x[1]})[0]; }});
  const auto f = [](Array b, Array a) { return divide({b, a})[0]; };
  const auto [in_b, in_a] = ct::grad<0, 1>(f)(8.0, 2.0);
  EXPECT_EQ(value(in_b), 0.5);
  EXPECT_EQ(value(in_a), -2);
  EXPECT_EQ(value(ct::jit(ct::grad<1>(ct::grad<1>(f)))(8.0, 2.0)), 2);
}

}  // namespace
