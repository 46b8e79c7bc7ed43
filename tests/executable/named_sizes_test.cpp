// One compile for every size. The expected values are those of the same function, run eagerly.
#include "support/inspect.hpp"

#include <cotan/extend.hpp>

namespace cotan::test {
namespace {

const Dim n = "n", m = "m";
const IndexOptions clipped{.mode = OutOfRange::clip}, filling{.mode = OutOfRange::fill};

using Sizes = std::initializer_list<std::vector<Shape>>;

Executable compiled(const Op& op, const std::vector<Shape>& shapes,
                    const CompileOptions& options = {}) {
  Arrays examples;
  for (const Shape& shape : shapes) examples.push_back(detail::placeholder({f64, shape}));
  return Executable(make_graph([&](const Arrays& traced) { return call(op, traced); }, examples),
                    options);
}

Arrays waves(const std::vector<Shape>& shapes) {
  Arrays arrays;
  for (const Shape& shape : shapes)
    arrays.push_back(wave(shape, static_cast<double>(arrays.size()), f64).to(test_device()));
  return arrays;
}

testing::ScopedTrace from(Location at) { return {at.file_name(), static_cast<int>(at.line()), ""}; }

/// Natively and interpreted, one program gives the right result for each of `calls`.
void serves(const Op& op, const std::vector<Shape>& named, Sizes calls,
            Location at = Location::current()) {
  const auto trace = from(at);
  try {
    for (const double budget : {10.0, 0.0}) {
      if (budget == 0 && is_on_gpu()) continue;
      const Executable program = compiled(op, named, {.budget_seconds = budget});
      for (const std::vector<Shape>& shapes : calls) {
        const Arrays inputs = waves(shapes);
        const Host expected = to_host(eager_interpreted.run(as_function(op), inputs)[0]);
        Array result;
        EXPECT_EQ(counted([&] { result = program.evaluate(inputs)[0]; }).compiles, 0);
        EXPECT_TRUE(matches(to_host(result), expected, {.wide = 1e-10, .floor = 1}))
            << "on " << shapes[0] << " with a budget of " << budget;
      }
    }
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

/// A function of one vector, for lengths from `least`.
void serves_from(int least, const Op& op, Location at = Location::current()) {
  serves(op, {{n}}, {{{least}}, {{least + 1}}, {{least + 6}}, {{67}}}, at);
}

Op slope_of(const Op& op) {
  return [op](const Array& a, const Array& b, const Array& c) {
    return grad([&](Array x) { return sum(sin(op(x, b, c))); })(a);
  };
}

void serves_with_slope(int least, const Op& op, Location at = Location::current()) {
  serves_from(least, op, at);
  serves_from(least, slope_of(op), at);
}

void expect_message(const std::function<void()>& action, const std::string& part) {
  try {
    action();
    ADD_FAILURE() << "there was no error";
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error.what());
  }
}

void refuses(const Op& op, const std::vector<Shape>& named, const std::vector<Shape>& shapes,
             const std::string& part, Location at = Location::current()) {
  const auto trace = from(at);
  const Executable program = compiled(op, named);
  expect_message([&] { (void)program.evaluate(waves(shapes)); }, part);
}

void cannot_trace(const Op& op, const std::string& part, Location at = Location::current()) {
  const auto trace = from(at);
  expect_message([&] { (void)compiled(op, {{n}}); }, part);
}

TEST(NamedSizes, Slices) {
  serves_with_slope(1, OP(a(slice(1, none)) - a(slice(0, a.shape(0) - 1))));
  serves_with_slope(0, OP(a(slice(none, none, -1)) * arange(a.shape(0))));
  serves_with_slope(2, OP(a.at(slice(1, -1)).set(a(slice(2, none)))));
  serves_from(2, OP(a(slice(-2, none))));
  serves_from(2, OP(a(slice(-2, 0, -1))));
  serves_from(3, OP(a(slice(3, 1))));
  serves(OP(a(slice(0, b.shape(0))) * b), {{n}, {m}}, {{{5}, {0}}, {{5}, {3}}, {{19}, {19}}});
  serves(OP(a(slice(-b.shape(0), none))), {{9}, {m}}, {{{9}, {1}}, {{9}, {9}}});
  serves(slope_of(OP(a(slice(0, none, 2)) * a(slice(1, none, 2)))), {{2 * n}}, {{{2}}, {{38}}});
  serves(OP(a(slice(none, none, -2))), {{2 * n + 1}}, {{{1}}, {{39}}});
}

// Every small slice is either right or refused.
TEST(NamedSizes, NoSliceGivesAWrongResult) {
  if (is_on_gpu()) GTEST_SKIP() << "it would take hundreds of compiles";
  const std::vector<detail::SliceBound> bounds{none, 0, 1, 3, -1, -2, -4};
  int served = 0;
  for (const auto& start : bounds)
    for (const auto& stop : bounds)
      for (const int step : {1, -1, 2, -2}) {
        const Op op = [&](const Array& a, auto...) { return a(slice(start, stop, step)); };
        for (const int extra : {0, 1})
          for (int half = 0; half < 4; ++half) {
            const Arrays inputs = waves({{2 * half + extra}});
            Array result;
            try {
              result = compiled(op, {{2 * n + extra}}, {.budget_seconds = 0}).evaluate(inputs)[0];
            } catch (const Error&) {
              continue;
            }
            ++served;
            EXPECT_TRUE(matches(to_host(result), to_host(call(op, inputs))));
          }
      }
  EXPECT_GT(served, 800);
}

TEST(NamedSizes, SlicesThatWouldBeClampedAreRefused) {
  refuses(OP(a(slice(2, none))), {{n}}, {{1}}, "slice(2, none) of an axis of size n");
  refuses(OP(a(slice(0, b.shape(0)))), {{n}, {m}}, {{2}, {3}}, "needs n to be at least m");
  refuses(OP(a(slice(-b.shape(0), none))), {{n}, {m}}, {{2}, {0}}, "needs m to be at least 1");
  cannot_trace(OP(a(slice(0, none, 2))), "needs a division");
}

TEST(NamedSizes, Indices) {
  serves_with_slope(1, OP(a(0) * a(-1) + a(a.shape(0) - 1)));
  serves_with_slope(3, OP(a.at(2).set(a(-3))));
  serves_with_slope(1, OP(a.at({-70, 0, 3, 70}).get(clipped)));
  serves_with_slope(1, OP(a.at({-70, 0, 3, 70}).get({.mode = filling.mode, .fill_value = 2})));
  serves_from(0, OP(a.at({-70, 0, 3, 70}).set(5, filling)));
  serves_from(0, OP(a(zeros(a.shape(), i32))));
  refuses(OP(a(3)), {{n}}, {{3}}, "index 3 into an axis of size n needs n to be at least 4");
  refuses(OP(a(-1)), {{n}}, {{0}}, "index -1");
  refuses(OP(a({5})), {{n}}, {{3}}, "index 5 is out of range");
  refuses(OP(a.at({0}).get(clipped)), {{n}}, {{0}}, "at least 1");
  refuses(OP(a.at({0}).get(filling)), {{n}}, {{0}}, "at least 1");
  refuses(OP(a.at({0}).add(1, clipped)), {{n}}, {{0}}, "at least 1");
}

TEST(NamedSizes, NothingIsReadFromAnEmptyBuffer) {
  if (is_on_gpu()) GTEST_SKIP() << "it runs on the host's memory";
  const Executable program = compiled(OP(sum(a(zeros(a.shape(), i32)))), {{n}});
  double total = 1;
  program.run({std::span<const double>()}, {total});
  EXPECT_EQ(total, 0);
}

TEST(NamedSizes, Creation) {
  serves_from(2, OP(zeros({a.shape(0) - 2}) + arange(a.shape(0) - 2)));
  serves_from(1, OP(arange(1, a.shape(0)) * arange(a.shape(0), 1, -1)));
  serves_from(0, OP(eye(a.shape(0)) * linspace(1, 2, a.shape(0))));
  serves_from(0, OP(one_hot(argsort(a), a.shape(0))));
  refuses(OP(zeros({a.shape(0) - 1})), {{n}}, {{0}}, "needs n - 1 to be at least 0");
  refuses(OP(sum(arange(a.shape(0) - 2))), {{n}}, {{1}}, "needs n - 2 to be at least 0");
  refuses(OP(arange(a.shape(0), u8)), {{n}}, {{257}}, "must fit in u8");
}

TEST(NamedSizes, Rearranging) {
  serves(slope_of(OP(reshape(a.T(), {-1}) * arange(a.size()))), {{n, m}},
         {{{0, 3}}, {{1, 1}}, {{5, 19}}});
  serves(OP(reshape(a, {-1, 3}).T()), {{3 * n}}, {{{0}}, {{3}}, {{57}}});
  serves(OP(reshape(a, {b.shape(0), 2})), {{n}, {m}}, {{{0}, {0}}, {{6}, {3}}});
  serves(slope_of(OP(cumsum(concatenate({a, b, a})))), {{n}, {m}},
         {{{0}, {0}}, {{1}, {0}}, {{19}, {3}}});
  serves_with_slope(0, OP(sort(a) * flip(a)));
  serves(OP(squeeze(a, 0)), {{n, m}}, {{{1, 4}}});
  refuses(OP(squeeze(a)), {{n}}, {{1}}, "not to be 1");
  refuses(OP(reshape(a, {2, 3})), {{n}}, {{7}}, "reshape needs");
  cannot_trace(OP(reshape(a, {-1, 2})), "not known to be a multiple of 2");
  cannot_trace(OP(unstack(a)[0]), "Use vmap or scan");
}

TEST(NamedSizes, Reductions) {
  serves_with_slope(0, OP(mean(a) + var(a)));
  serves_with_slope(0, OP(prod(1 + a / 8)));
  serves_with_slope(0, OP(softmax(a)));
  serves_with_slope(1, OP(max(a) * argmin(a)));
  serves(OP(sum(a, 0)), {{n, m}}, {{{0, 3}}, {{3, 0}}, {{700, 301}}});
  serves(slope_of(OP(matmul(a, b))), {{n, m}, {m, 19}},
         {{{0, 3}, {3, 19}}, {{3, 0}, {0, 19}}, {{1, 1}, {1, 19}}, {{67, 33}, {33, 19}}});
  refuses(OP(max(a)), {{n}}, {{0}}, "max over axis 0 of f64{n} needs n to be at least 1");
  refuses(OP(argmax(a)), {{n}}, {{0}}, "argmax over axis 0");
}

TEST(NamedSizes, EqualitiesAreCheckedOnEntry) {
  const Op ops[] = {
      OP(a * b),
      OP(where(a > 0, b, 2)),
      OP(dot(a, b)),
      OP(stack({a, b})),
      OP(concatenate({a(none), b(none)})),
      OP(a.at(all).add(b)),
      OP(vmap([](Array x, Array y) { return x * y; })(a, b)),
      OP(scan([](Array c, Arrays x) { return std::pair{c + x[0], c * x[1]}; }, 0.0, Arrays{a, b})
             .second)};
  for (const Op& op : ops) {
    serves(slope_of(op), {{n}, {m}}, {{{0}, {0}}, {{1}, {1}}, {{19}, {19}}});
    serves(op, {{n}, {3}}, {{{3}, {3}}});
    refuses(op, {{n}, {m}}, {{4}, {1}}, "to equal");
  }
  refuses(OP(a + b), {{n}, {3}}, {{1}, {3}}, "add needs the size n in f64{n} to equal 3");
  cannot_trace(OP(a + a(slice(1, none))), "cannot broadcast");
}

TEST(NamedSizes, ACachedTraceKeepsItsConditions) {
  const auto third = jit([](Array x) { return x(2); });
  const Op op = [&](const Array& a, auto...) { return third(a); };
  for (int use = 0; use < 2; ++use) refuses(slope_of(op), {{n}}, {{2}}, "at least 3");
}

TEST(NamedSizes, RefusalWritesNothing) {
  if (is_on_gpu()) GTEST_SKIP() << "it runs on the host's memory";
  double total = 7;
  const std::vector<double> x{1, 2};
  const Status status = compiled(OP(a(2)), {{n}}).try_run({x}, {total});
  EXPECT_EQ(status.code(), Status::Code::bad_buffers);
  EXPECT_EQ(total, 7);
}

Array ripple(const Array& x) { return sin(x) * sum(square(x)); }
Array energy(const Array& x) { return sum(ripple(x)); }

TEST(NamedSizes, Derivatives) {
  serves_from(0, OP(jvp(ripple, a, cos(a)).second));
  serves_from(0, OP(jacfwd(ripple)(a)));
  serves_from(0, OP(jacrev(ripple)(a)));
  serves_from(0, OP(hessian(energy)(a)));
  serves_from(1, OP(grad(energy, Forward{.chunk = 4})(a)));
}

TEST(NamedSizes, Vmap) {
  const Sizes matrices = {{{0, 3}}, {{1, 1}}, {{3, 0}}, {{19, 5}}};
  serves(OP(vmap(grad(energy))(a)), {{n, m}}, matrices);
  serves(OP(vmap(ripple, {.in = 1})(a)), {{n, m}}, matrices);
  serves(OP(vmap(ripple, {.chunk = 4})(a)), {{n, m}}, matrices);
  serves_from(0, OP(vmap([](Array x) { return x > 0; }, {.chunk = 4})(a)));
  serves_from(0, OP(vmap([](Array x) { return (9 * x).astype(i8); }, {.chunk = 1})(a)));
  serves(slope_of(OP(vmap(ripple, {.chunk = 4})(a))), {{n, m}}, matrices);
  serves_with_slope(0, OP(vmap([](Array x) {
                      return while_loop([](Array y) { return y < 3; },
                                        [](Array y) { return y * y + 0.7; }, x);
                    })(a)));
}

Array smoothed(const Array& x, const ScanOptions& options) {
  const auto step = [](Array level, Array next) { return std::pair{sin(level) + next, level}; };
  return scan(step, 0.5, x, options).second;
}

Array folded(const Array& x, const ScanOptions& options) {
  const auto step = [](Array level, Array next) { return std::pair{sin(level) + next, none}; };
  return scan(step, 0.5, x, options).first;
}

Array counted_up(const Array& x, const ForOptions& options) {
  const auto step = [&](Array i, Array level) { return sin(level) + x(i); };
  return fori_loop(0, x.shape(0), step, 0.5, options);
}

TEST(NamedSizes, Loops) {
  serves_with_slope(0, OP(smoothed(a, {})));
  serves_with_slope(0, OP(smoothed(a, {.reverse = true})));
  serves_with_slope(0, OP(folded(a, {.checkpoint = true})));
  serves_with_slope(0, OP(folded(a, {.reverse = true, .checkpoint = true})));
  serves_with_slope(1, OP(counted_up(a, {})));
  serves_with_slope(1, OP(counted_up(a, {.checkpoint = true})));
  serves_with_slope(0, OP(fori_loop(0, 3, [](Array, Array x) { return ripple(x) / 70; }, a)));
  serves_with_slope(0, OP(cond(sum(a) > 0, [&] { return ripple(a); }, [&] { return -a; })));
  serves_with_slope(1, OP(checkpoint([](Array x) { return ripple(x(slice(1, none))); })(a)));
  cannot_trace(OP(smoothed(a, {.checkpoint = true})), "scan cannot checkpoint");
}

TEST(NamedSizes, RandomDraws) {
  serves_from(0, OP(random::normal(random::key(1), {2, a.shape(0)}, f64) + a));
  serves(OP(random::permutation(random::key(2), a)), {{n}}, {{{0}}, {{1}}, {{19}}, {{2000}}});
}

Array doubled_up(const Array& x) {
  const auto repeat = [](const Buffers& buffers) {
    const std::span<const double> from = buffers.operand<double>(0);
    const std::span<double> to = buffers.result<double>(0);
    for (std::size_t i = 0; i < to.size(); ++i) to[i] = from[i / 2];
  };
  return foreign_call("repeat", repeat, {x}, {{f64, {2 * x.shape(0)}}})[0];
}

Array checked(const Array& x) {
  debug::check(Array(x.shape(0)) < 3, "{} is too long", ones(x.shape(), i32));
  return x;
}

TEST(NamedSizes, HostCalls) {
  serves_from(0, OP(doubled_up(a + 1) * 2));
  serves(OP(checked(a)), {{n}}, {{{0}}, {{2}}});
  refuses(OP(checked(a)), {{n}}, {{3}}, "[1 1 1] is too long");
}

}  // namespace
}  // namespace cotan::test
