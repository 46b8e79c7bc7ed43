// Gradient descent that can itself be differentiated, for the two evals of nested derivatives.
#pragma once

#include "task.hpp"

namespace gradbench {

using Objective = std::function<Array(const Array&)>;

enum class Mode : std::uint8_t { forward, reverse };

/// The modes of the outer and the inner derivative, from a name such as `fr`.
inline std::pair<Mode, Mode> modes_of(std::string_view function) {
  if (function.size() != 2 || function.find_first_not_of("fr") != std::string_view::npos)
    unknown_function(function);
  const auto mode = [](char letter) { return letter == 'f' ? Mode::forward : Mode::reverse; };
  return {mode(function[0]), mode(function[1])};
}

inline Array gradient(const Objective& f, const Array& x, Mode mode) {
  return mode == Mode::forward ? ct::jacfwd(f)(x) : ct::grad(f)(x);
}

struct Descent {
  Array x, value, slope, rate, streak;
};

/// The rate halves when a step fails, and doubles when ten in a row succeed. The search ends when
/// the slope or the step is tiny.
inline Array minimise(const Objective& f, const Array& start, Mode mode) {
  constexpr double tiny = 1e-5;
  const auto unsettled = [](const Descent& at) {
    const Array steepness = ct::sqrt(ct::sum(ct::square(at.slope)));
    return steepness > tiny && at.rate * steepness > tiny;
  };
  const auto step = [&](const Descent& at) {
    const Array x = at.x - at.rate * at.slope, value = f(x);
    const auto advance = [&] {
      const Array is_tenth = at.streak == 9;
      return Descent{x, value, gradient(f, x, mode), ct::where(is_tenth, 2 * at.rate, at.rate),
                     ct::where(is_tenth, 0, at.streak + 1)};
    };
    const auto stay = [&] { return Descent{at.x, at.value, at.slope, at.rate / 2, 0}; };
    return ct::cond(value < at.value, advance, stay);
  };
  return ct::while_loop(unsettled, step,
                        Descent{start, f(start), gradient(f, start, mode), tiny, 0})
      .x;
}

}  // namespace gradbench
