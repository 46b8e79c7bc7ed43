#include "libraries/solvers/ode_methods.hpp"

#include <cotan/linalg.hpp>

namespace cotan::solvers {
namespace {

// The sum of the first of `stages`, each times its weight.
Array mix(const List& stages, std::initializer_list<double> weights) {
  Array total;
  auto stage = stages.begin();
  for (const double weight : weights) {
    if (weight != 0) total = total.has_value() ? total + weight * *stage : weight * *stage;
    ++stage;
  }
  return total;
}

// Dormand and Prince's pair of orders 5 and 4, with Shampine's interpolant of order 4.
OdeStep dopri5(Field f, const Array& t, const Array& y, const Array& slope, const Array& h) {
  List k{slope};
  const auto stage = [&](double share, std::initializer_list<double> weights) {
    const Array point = y + h * mix(k, weights);
    k.push_back(f(point, t + share * h));
    return point;
  };
  (void)stage(1.0 / 5, {1.0 / 5});
  (void)stage(3.0 / 10, {3.0 / 40, 9.0 / 40});
  (void)stage(4.0 / 5, {44.0 / 45, -56.0 / 15, 32.0 / 9});
  (void)stage(8.0 / 9, {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729});
  (void)stage(1, {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656});
  const Array end = stage(1, {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84});

  // The cubic that has the values and slopes of both ends, plus a bulge of u²(1 - u)².
  const Array rise = end - y, first = h * k.front(), last = h * k.back();
  const Array bulge = h * mix(k, {-12715105075.0 / 11282082432, 0, 87487479700.0 / 32700410799,
                                  -10690763975.0 / 1880347072, 701980252875.0 / 199316789632,
                                  -1453857185.0 / 822651844, 69997945.0 / 29380423});
  return {end,
          k.back(),
          {-last, first + 2 * last - 3 * rise + bulge, 2 * (rise - bulge) - first - last, bulge},
          h * mix(k, {71.0 / 57600, 0, -71.0 / 16695, 71.0 / 1920, -17253.0 / 339200, 22.0 / 525,
                      -1.0 / 40})};
}

// Hairer and Wanner's RODAS, of orders 4 and 3. It is L-stable, and needs no inner iteration: each
// stage is one solve with the same matrix.
OdeStep rodas4(Field f, const Array& t, const Array& y, const Array& slope, const Array& h) {
  constexpr double gamma = 0.25;
  const Array jacobian = jacobian_at([&](const Array& at) { return f(at, t); }, y);
  const Array drift =
      h * derivative_along([&](const Array& at) { return f(y, at); }, t, ones_like(t));
  const auto factors = linalg::lu_factor(eye(y.size(), y.dtype()) - gamma * h * jacobian);

  List k;
  const auto stage = [&](const Array& rate, std::initializer_list<double> feedback) {
    k.push_back(
        linalg::lu_solve(factors, gamma * (k.empty() ? h * rate : h * rate + mix(k, feedback))));
  };
  stage(slope + 0.25 * drift, {});
  stage(f(y + mix(k, {1.544}), t + 0.386 * h) - 0.1043 * drift, {-5.6688});
  stage(f(y + mix(k, {0.9466785280815826, 0.2557011698983284}), t + 0.21 * h) + 0.1035 * drift,
        {-2.430093356833875, -0.2063599157091915});
  stage(f(y + mix(k, {3.314825187068521, 2.896124015972201, 0.9986419139977817}), t + 0.63 * h) -
            0.0362 * drift,
        {-0.1073529058151375, -9.594562251023355, -20.47028614809616});
  Array end =
      y + mix(k, {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950});
  stage(f(end, t + h),
        {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160});
  end += k.back();
  stage(f(end, t + h), {8.083246795921522, -7.981132988064893, -31.52159432874371,
                        16.31930543123136, -6.058818238834054});
  end += k.back();

  // The chord, plus u(1 - u)(bend + (1 - u) twist).
  const Array bend = mix(k, {10.12623508344586, -7.487995877610167, -34.80091861555747,
                             -7.992771707568823, 1.025137723295662});
  const Array twist = mix(k, {-0.6762803392801253, 6.087714651680015, 16.43084320892478,
                              24.76722511418386, -6.594389125716872});
  return {end, f(end, t + h), {y - end + bend + twist, -bend - 2 * twist, twist}, k.back()};
}

}  // namespace

const OdeScheme& scheme_of(OdeMethod method) {
  static constexpr OdeScheme explicit_scheme{dopri5, 4, 5, false}, stiff_scheme{rodas4, 3, 4, true};
  return method == OdeMethod::dopri5 ? explicit_scheme : stiff_scheme;
}

}  // namespace cotan::solvers
