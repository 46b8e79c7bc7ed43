// A square and its slope.
#include "task.hpp"

namespace gradbench {

Task hello(std::string_view function, const Input& input) {
  const auto square = [](const Array& x) { return x * x; };
  if (function == "square") return Task(square, input[""]);
  if (function == "double") return Task(ct::grad(square), input[""]);
  unknown_function(function);
}

}  // namespace gradbench
