// Nested loops and branches under every transform. Each program has a twin in plain C++ control
// flow, whose derivatives come from finite differences.
#include "support/device.hpp"
#include "transforms/checks.hpp"

#include <functional>

namespace {

using Function = std::function<Array(const Array&)>;
using Pair = std::pair<Array, Array>;

struct Program {
  const char* name;
  Function traced, plain;
};

Array squash(const Array& x) { return ct::sin(x) * 0.5 + x * x * 0.1; }
Array halvings(const Array& x) { return (ct::abs(x(0)) * 3).astype(ct::i32); }

Array scan_sum(const Array& x, ct::ScanOptions options) {
  const auto step = [&](Array c, Array y) { return Pair{squash(c * y + x(0)), c * y}; };
  const auto [last, ys] =
      ct::scan(step, 0.5, ct::concatenate({x, x * x, x(ct::slice(0, 1))}), options);
  return last + ct::sum(ys * ct::arange(7));
}
Array plain_scan_sum(const Array& x, bool reverse) {
  const Array xs = ct::concatenate({x, x * x, x(ct::slice(0, 1))});
  Array c = 0.5, total = 0;
  for (int k = 0; k < 7; ++k) {
    const int i = reverse ? 6 - k : k;
    total += c * xs(i) * i;
    c = squash(c * xs(i) + x(0));
  }
  return c + total;
}

Array grow(const Array& x, ct::WhileOptions options) {
  const auto step = [&](Array y) { return y * 1.3 + squash(x) * squash(x) + 0.2; };
  return ct::sum(ct::while_loop([](Array y) { return ct::sum(y) < 9; }, step, x * x, options));
}
Array plain_grow(const Array& x, int max_steps) {
  Array y = x * x;
  for (int i = 0; i < max_steps && ct::sum(y) < 9; ++i) y = y * 1.3 + squash(x) * squash(x) + 0.2;
  return ct::sum(y);
}

Array mix(const Array& i, const Array& y) {
  return y.at(i % 3).set(squash(y((i + 1) % 3) * y(i % 3) + i));
}
Array counted(const Array& x, ct::ForOptions options) {
  return ct::sum(ct::fori_loop(1, halvings(x) + 4, mix, x, options));
}
Array plain_counted(const Array& x) {
  Array y = x;
  for (int i = 1; i < halvings(x).item<int>() + 4; ++i) y = mix(i, y);
  return ct::sum(y);
}

Array kink(const Array& y) {
  return ct::cond(y > 0.4, [&] { return y * y * y; }, [&] { return ct::cos(y); });
}
Array plain_kink(const Array& y) { return y > 0.4 ? y * y * y : ct::cos(y); }
Array shrink(const Array& y, const Array& rate) {
  return ct::while_loop([](Array z) { return z > 0.3; },
                        [&](Array z) { return z / (2 + rate * rate); }, y);
}
Array plain_shrink(Array y, const Array& rate) {
  while (y > 0.3) y /= 2 + rate * rate;
  return y;
}

const Program programs[] = {
    {"cond", [](Array x) { return kink(x(0)) * kink(x(1) * x(2)); },
     [](Array x) { return plain_kink(x(0)) * plain_kink(x(1) * x(2)); }},
    {"switch_",
     [](Array x) {
       return ct::switch_(
           halvings(x) % 3, [&] { return ct::prod(x); }, [] { return 2; },
           [&] { return ct::sum(squash(x)); });
     },
     [](Array x) {
       const int i = halvings(x).item<int>() % 3;
       return i == 0 ? ct::prod(x) : i == 1 ? Array(2) : ct::sum(squash(x));
     }},
    {"scan", [](Array x) { return scan_sum(x, {}); },
     [](Array x) { return plain_scan_sum(x, false); }},
    {"scan_checkpointed", [](Array x) { return scan_sum(x, {.checkpoint = true}); },
     [](Array x) { return plain_scan_sum(x, false); }},
    {"scan_reversed_checkpointed",
     [](Array x) { return scan_sum(x, {.reverse = true, .checkpoint = true}); },
     [](Array x) { return plain_scan_sum(x, true); }},
    {"while", [](Array x) { return grow(x, {}); }, [](Array x) { return plain_grow(x, 99); }},
    {"while_limited_checkpointed",
     [](Array x) { return grow(x, {.max_steps = 4, .checkpoint = true}); },
     [](Array x) { return plain_grow(x, 4); }},
    {"fori", [](Array x) { return counted(x, {}); }, plain_counted},
    {"fori_checkpointed", [](Array x) { return counted(x, {.checkpoint = true}); }, plain_counted},
    {"while_in_cond_in_scan",
     [](Array x) {
       const auto step = [&](Array c, Array y) {
         return std::pair{ct::cond(
                              y > 0, [&] { return shrink(c + y, y); }, [&] { return c * c - y; }),
                          ct::none};
       };
       return ct::scan(step, 1.0, x).first;
     },
     [](Array x) {
       Array c = 1.0;
       for (const Array& y : ct::unstack(x)) c = y > 0 ? plain_shrink(c + y, y) : c * c - y;
       return c;
     }},
    {"cond_and_while_in_while",
     [](Array x) {
       const auto step = [&](Array t) { return t + 0.7 + shrink(t, x(1)) * kink(x(2)); };
       return ct::while_loop([](Array t) { return t < 3; }, step, x(0) * x(0));
     },
     [](Array x) {
       Array t = x(0) * x(0);
       while (t < 3) t = t + 0.7 + plain_shrink(t, x(1)) * plain_kink(x(2));
       return t;
     }},
    {"custom_rules_in_fori",
     [](Array x) {
       const auto sine = ct::custom_jvp(
           ct::sin, [](Array t, Array dt) { return Pair{ct::sin(t), ct::cos(t) * dt}; });
       const auto times = ct::custom_vjp(
           [](Array a, Array b) { return a * b; },
           [](Array a, Array b) { return std::pair{a * b, Pair{a, b}}; },
           [](Pair saved, Array g) { return Pair{g * saved.second, g * saved.first}; });
       const auto step = [&](Array, Array y) { return ct::checkpoint(squash)(times(sine(y), x)); };
       return ct::sum(ct::fori_loop(0, 2, step, x));
     },
     [](Array x) { return ct::sum(squash(ct::sin(squash(ct::sin(x) * x)) * x)); }},
};

// The central difference of `f` in each element of a vector, along a last axis.
Array difference(const Function& f, const Array& x, double step) {
  std::vector<Array> slopes;
  for (const Array& unit : ct::unstack(ct::eye(3)))
    slopes.push_back((f(x + step * unit) - f(x - step * unit)) / (2 * step));
  return ct::stack(slopes, -1);
}

Array each_row(const Function& f, const Array& rows) {
  std::vector<Array> results;
  for (const Array& row : ct::unstack(rows)) results.push_back(f(row));
  return ct::stack(results);
}

class Composition : public testing::TestWithParam<Program> {
 protected:
  struct Claim {
    const char* what;
    Function g;
    Array at, expected;

    void expect_of(const Array& actual, const char* how) const {
      EXPECT_TRUE(actual.shape() == expected.shape() &&
                  ct::allclose(actual.to(ct::cpu()), expected, {.rtol = 1e-5, .atol = 1e-5}))
          << what << ", " << how << ": " << actual << " is not " << expected;
    }
  };

  // A GPU's compiler takes long to start, so there the claims share a program.
  void expect(const std::vector<Claim>& claims) const {
    std::vector<Array> points;
    for (const Claim& claim : claims) points.push_back(claim.at.to(ct::test::test_device()));
    const auto all = [&](std::vector<Array> at) {
      for (std::size_t i = 0; i < claims.size(); ++i) at[i] = claims[i].g(at[i]);
      return at;
    };
    const bool is_on_gpu = ct::test::is_on_gpu();
    const std::vector<Array> together = is_on_gpu ? ct::jit(all)(points) : std::vector<Array>();
    for (std::size_t i = 0; i < claims.size(); ++i) {
      const Claim& claim = claims[i];
      claim.expect_of(is_on_gpu ? together[i] : ct::jit(claim.g)(points[i]), "jitted");
      const ct::DefaultDevice device(points[i]);
      if (!is_on_gpu || ct::test::is_thorough()) claim.expect_of(claim.g(points[i]), "eager");
    }
  }

  const ct::DefaultDevice references{ct::cpu()};
  const ct::DefaultDtypes wide{ct::f64};
  const Function f = GetParam().traced, plain = GetParam().plain;
  const Function slope = [&](const Array& at) { return difference(plain, at, 1e-4); };
  const Function curvature = [&](const Array& at) { return difference(slope, at, 1e-4); };
  // The rows take different branches, and different numbers of steps.
  const Array rows = ct::array({{0.8, -0.5, 1.1}, {0.2, 0.9, 0.6}, {-1.45, 0.35, -0.7}});
  const Array x = rows(0);
};

TEST_P(Composition, FirstOrder) {
  expect({{"value", f, x, plain(x)},
          {"grad", ct::grad(f), x, slope(x)},
          {"forward grad", ct::grad(f, ct::Forward{.chunk = 2}), x, slope(x)},
          {"jvp", [&](Array at) { return ct::jvp(f, at, at).second; }, x, ct::dot(slope(x), x)}});
}

TEST_P(Composition, SecondOrder) {
  const Array expected = curvature(x);
  const Function reverse = ct::grad(f), forward = ct::jacfwd(f);
  expect({{"forward of reverse", ct::jacfwd(reverse), x, expected},
          {"reverse of reverse", ct::jacrev(reverse), x, expected},
          {"forward of forward", ct::jacfwd(forward), x, expected},
          {"reverse of forward", ct::jacrev(forward), x, expected}});
}

TEST_P(Composition, Batched) {
  const Function lanes = ct::vmap(f), total = [&](Array all) { return ct::sum(lanes(all)); };
  const Array slopes = each_row(slope, rows);
  expect(
      {{"vmap", lanes, rows, each_row(plain, rows)},
       {"vmap of grad", ct::vmap(Function(ct::grad(f)), {.chunk = 2}), rows, slopes},
       {"grad of vmap", ct::grad(total), rows, slopes},
       {"vmap of hessian", ct::vmap(Function(ct::hessian(f))), rows, each_row(curvature, rows)}});
}

INSTANTIATE_TEST_SUITE_P(Programs, Composition, testing::ValuesIn(programs),
                         [](const auto& test) { return test.param.name; });

}  // namespace
