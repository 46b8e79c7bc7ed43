// Each solver under each transform, against the same transform of a closed form.
#include "support/modes.hpp"

#include <cotan/solvers.hpp>

namespace cotan::test {
namespace {

using Curve = std::function<Array(const Array&)>;
using Field = std::function<Array(const Array&, const Array&)>;

// A scalar function of two parameters, found by a solver that captures them, and in closed form.
struct Case {
  const char* name;
  Curve solved, exact;
};

Array weighted(const Array& x) { return sum(ravel(x) * (1 + arange(x.size()))); }

Array decay_times(const Array& p) { return stack({p(0) / 4, scalar(1), p(1) + 1}); }

Array decay(const Array& p, OdeMethod method) {
  const Field slope = [&](const Array& y, const Array& t) { return -p(0) * t * y; };
  return weighted(odeint(slope, p(1), decay_times(p), {.method = method, .rtol = 1e-11}).value);
}

Array exact_decay(const Array& p) {
  const Array t = decay_times(p);
  return weighted(p(1) * exp(p(0) * (t(0) * t(0) - t * t) / 2));
}

const Case cases[] = {
    {"root",
     [](const Array& p) {
       const Curve f = [&](const Array& x) { return x(0) * x - p; };
       return weighted(root(f, p).value);
     },
     [](const Array& p) { return weighted(p / sqrt(p(0))); }},
    {"fixed_point",
     [](const Array& p) {
       const Curve f = [&](const Array& x) {
         return stack({sqrt(p(0) + x(0)), x(1) / 2 + p(1) * x(0)});
       };
       return weighted(fixed_point(f, p).value);
     },
     [](const Array& p) { return (1 + sqrt(1 + 4 * p(0))) / 2 * (1 + 4 * p(1)); }},
    {"cg",
     [](const Array& p) {
       const Array order = 11 - arange(12), diagonal = p(0) + order;
       const Curve f = [&](const Array& x) { return diagonal * x(order)(order) + sum(x); };
       const Curve inverse = [&](const Array& x) { return x / diagonal; };
       return weighted(cg(f, full({12}, p(1)), {.preconditioner = inverse}).value);
     },
     [](const Array& p) {
       const Array inverse = 1 / (p(0) + 11 - arange(12));
       return weighted(p(1) * inverse / (1 + sum(inverse)));
     }},
    {"minimize",
     [](const Array& p) {
       const Curve f = [&](const Array& x) {
         return square(p(0) - x(0)) + 10 * square(x(1) - p(1) * x(0) * x(0));
       };
       return weighted(minimize(f, p).value);
     },
     [](const Array& p) { return p(0) + 2 * p(1) * p(0) * p(0); }},
    // The residuals do not vanish, so Gauss and Newton's Hessian would give another derivative.
    {"least_squares",
     [](const Array& p) {
       const Curve f = [&](const Array& x) { return stack({x - p(0), p(1) * sqrt(x)}); };
       return least_squares(f, p(0)).value;
     },
     [](const Array& p) { return p(0) - p(1) * p(1) / 2; }},
    {"dopri5", [](const Array& p) { return decay(p, OdeMethod::dopri5); }, exact_decay},
    {"rodas4", [](const Array& p) { return decay(p, OdeMethod::rodas4); }, exact_decay},
    {"quad",
     [](const Array& p) {
       const Curve f = [&](const Array& x) { return exp(-p(0) * x); };
       return quad(f, p(1), p(0) * p(0)).value + quad(f, inf, p(1) * p(1)).value;
     },
     [](const Array& p) {
       const auto primitive = [&](const Array& x) { return -exp(-p(0) * x) / p(0); };
       return primitive(p(0) * p(0)) - primitive(p(1)) + primitive(p(1) * p(1));
     }},
};

Array slope_of(const Curve& f, const Array& p) { return grad(f)(p); }
Array rate_of(const Curve& f, const Array& p) { return jvp(f, p, 1 / stop_gradient(p)).second; }
Array each_of(const Curve& f, const Array& p) { return vmap(f)(stack({p, 1.1 * p, 0.9 * p})); }

using Transform = Array (*)(const Curve&, const Array&);

class UnderTransforms : public testing::TestWithParam<Case> {
 protected:
  // The first of `transforms` is the outermost.
  static void check(std::vector<Transform> transforms, bool is_jitted) {
    const auto transformed = [&](Curve f) {
      for (auto each = transforms.rbegin(); each != transforms.rend(); ++each)
        f = [f, transform = *each](const Array& p) { return weighted(transform(f, p)); };
      return f;
    };
    const Array p = array({1.3, 0.7});
    const Curve solved = transformed(GetParam().solved);
    const DefaultDevice host(cpu());
    const Array found = is_jitted ? jit(solved)(p) : solved(p);
    EXPECT_EQ(found.device(), p.device());
    EXPECT_TRUE(matches(to_host(found), to_host(transformed(GetParam().exact)(p.to(cpu()))),
                        {.wide = transforms.size() < 2 ? 1e-6 : 1e-4}));
  }

 private:
  DefaultDtypes wide_{f64};
};

TEST_P(UnderTransforms, Value) { check({}, false); }
TEST_P(UnderTransforms, EagerGrad) { check({slope_of}, false); }
TEST_P(UnderTransforms, Jvp) { check({rate_of}, true); }
TEST_P(UnderTransforms, GradOfVmap) { check({slope_of, each_of}, true); }
TEST_P(UnderTransforms, VmapOfGrad) { check({each_of, slope_of}, true); }
TEST_P(UnderTransforms, JvpOfGrad) { check({rate_of, slope_of}, true); }
TEST_P(UnderTransforms, GradOfGrad) { check({slope_of, slope_of}, false); }

INSTANTIATE_TEST_SUITE_P(Solvers, UnderTransforms, testing::ValuesIn(cases),
                         [](const auto& info) { return info.param.name; });

TEST(SolverDerivatives, AreNanAfterAFailureUnlessItIsDiscarded) {
  const auto square_root = [](const Array& a) {
    return root(Curve([&](const Array& x) { return x * x - a; }), Array(1));
  };
  const Curve kept = [&](const Array& a) { return square_root(a).value; };
  const Curve guarded = [&](const Array& a) {
    const Solution<Array> found = square_root(a);
    return where(found.converged(), found.value, 3 * a);
  };
  for (const auto& [f, expected] : {std::pair(kept, nan), {guarded, 3}}) {
    const Curve total = [&](const Array& a) { return sum(vmap(f)(a)); };
    EXPECT_TRUE(matches(to_host(slope_of(total, array({4.0, -1.0}))), list({0.25, expected}, f32)));
  }
}

TEST(SolverDerivatives, OfAnIntegralNeedNoSmoothIntegrand) {
  const DefaultDtypes wide(f64);
  const Curve jumps = [](const Array& x) { return where(x > 0.3, 2.0, 0.0); };
  const Curve in_limit = [&](const Array& b) { return quad(jumps, 0, b).value; };
  EXPECT_NEAR(slope_of(in_limit, scalar(1.0)).item<double>(), 2, 1e-12);
  // The integrand is infinite at the limit that stays put.
  const Curve in_power = [](const Array& p) {
    return quad(Curve([&](const Array& x) { return pow(x, p - 1); }), 0, 1).value;
  };
  EXPECT_NEAR(rate_of(in_power, scalar(0.6)).item<double>(), -1 / 0.216, 1e-5);
}

// At zero coefficients the integrand is constant, and the fewest pieces give its integral.
TEST(SolverDerivatives, OfAnIntegralResolveWhatItsValueDoesNotShow) {
  const DefaultDtypes wide(f64);
  const double bump = std::sqrt(std::numbers::pi) / 5, wave = std::sin(500) / 50;
  const Curve fitted = [](const Array& p) {
    const Curve f = [&](const Array& t) {
      return 1 + p(0) * exp(-25 * square(t - 3)) + p(1) * cos(50 * t);
    };
    return quad(f, 0.0, 10.0).checked();
  };
  const Curve slope = [&](const Array& p) { return slope_of(fitted, p); };
  for (const Array& found : {slope(zeros({2})), jit(vmap(slope))(zeros({3, 2}))(2)})
    EXPECT_TRUE(matches(to_host(found), list({bump, wave}, f64), {.wide = 1e-7}));

  const Curve of_number = [](const Array& a) {
    return quad(Curve([&](const Array& t) { return a * cos(50 * t); }), 0.0, 10.0).checked();
  };
  EXPECT_NEAR(jvp(of_number, Array(0.0), Array(1.0)).second.item<double>(), wave, 1e-9);
}

TEST(SolverDerivatives, OfAnIntegralIgnoreACaptureThatHasNone) {
  const DefaultDtypes wide(f64);
  const Array zero = zeros({1});
  const Curve total = [&](const Array& a) {
    return quad(Curve([&](const Array& t) { return a * t + sqrt(zero(0) * t); }), 0, 2).checked();
  };
  EXPECT_NEAR(slope_of(total, scalar(3.0)).item<double>(), 2, 1e-12);
}

TEST(SolverDerivatives, DoNotCopyASharedMatrixForEachLane) {
  const Curve loss = [](const Array& a) {
    return sum(vmap(Curve([&](const Array& b) { return cg(a, b).value; }))(ones({7, 5})));
  };
  const Curve slope = [&](const Array& a) { return slope_of(loss, a); };
  EXPECT_EQ(to_string(make_graph(slope, eye(5))).find("{7,5,5}"), std::string::npos);
  EXPECT_TRUE(allclose(slope(eye(5)), -7));
}

}  // namespace
}  // namespace cotan::test
