// The log of a sum of exponentials, from its parts: `ct::logsumexp` would bring its own derivative.
#include "task.hpp"

namespace gradbench {
namespace {

Array log_sum_exp(const Array& x) {
  const Array shift = ct::stop_gradient(ct::max(x));  // the result does not depend on it
  return shift + ct::log(ct::sum(ct::exp(x - shift)));
}

}  // namespace

Task lse(std::string_view function, const Input& input) {
  if (function == "primal") return Task(log_sum_exp, input["x"]);
  if (function == "gradient") return Task(ct::grad(log_sum_exp), input["x"]);
  unknown_function(function);
}

}  // namespace gradbench
