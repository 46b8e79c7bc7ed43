// The rates of a predator and prey model, and its initial populations, fitted to noisy counts.
#include <cotan/cotan.hpp>
#include <cotan/solvers.hpp>

#include <cmath>
#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;

constexpr double noise = 0.03;

struct Populations {
  Array hares, lynxes;
};

// `rates` are the hares' births and deaths, and the lynxes' deaths and births.
struct Model {
  Array rates;
  Populations initial;
};

// The logarithms of both populations, as two rows.
Array simulate(const Model& model, const Array& years) {
  const Array& r = model.rates;
  const auto change = [&](const Populations& now, const Array& /*year*/) {
    return Populations{(r(0) - r(1) * now.lynxes) * now.hares,
                       (r(3) * now.hares - r(2)) * now.lynxes};
  };
  const Populations path = ct::odeint(change, model.initial, years).value;
  return ct::log(ct::stack({path.hares, path.lynxes}));
}

// In logarithms, every parameter stays positive.
Model fit(const Model& guess, const Array& years, const Array& counts) {
  const auto misfit = [&](const Model& logarithms) {
    return simulate(ct::tree_map(ct::exp, logarithms), years) - counts;
  };
  return ct::tree_map(ct::exp, ct::least_squares(misfit, ct::tree_map(ct::log, guess)).checked());
}

}  // namespace

int main() {
  ct::set_default_dtypes(ct::f64);
  const Model truth{ct::array({0.55, 0.028, 0.8, 0.024}), {33.0, 6.0}};
  const Array years = ct::linspace(0, 20, 41);
  const Array counts =
      simulate(truth, years) + noise * ct::random::normal(ct::random::key(0), {2, 41});

  const Model guess{ct::array({0.7, 0.05, 0.7, 0.05}), {30.0, 4.0}};
  const Model found = ct::jit(fit)(guess, years, counts);
  const double scatter = ct::std_(simulate(found, years) - counts).item<double>();
  std::cout << "true rates   " << truth.rates << "\nfitted rates " << found.rates
            << "\nscatter about the fit " << scatter << ", where the noise is " << noise << '\n';
  return ct::allclose(found.rates, truth.rates, {.rtol = 0.05}) && scatter < 1.2 * noise ? 0 : 1;
}
