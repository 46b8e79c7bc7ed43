// A saddle point, by a descent whose objective is found by another descent.
#include "descent.hpp"

namespace gradbench {
namespace {

Array payoff(const Array& x, const Array& y) {
  return ct::sum(ct::square(x)) - ct::sum(ct::square(y));
}

Array saddle_point(const Array& start, Mode outer, Mode inner) {
  const auto best_reply = [&](const Array& x, Mode mode) {
    return minimise([&](const Array& y) { return -payoff(x, y); }, start, mode);
  };
  const auto worst_case = [&](const Array& x) { return payoff(x, best_reply(x, inner)); };
  const Array x = minimise(worst_case, start, outer);
  return ct::concatenate({x, best_reply(x, outer)});
}

}  // namespace

Task saddle(std::string_view function, const Input& input) {
  const auto [outer, inner] = modes_of(function);
  return Task(saddle_point, input["start"], outer, inner);
}

}  // namespace gradbench
