#include "libraries/nn/checks.hpp"

#include <cotan/nn/sequential.hpp>

namespace cotan::nn {

using namespace detail::layers;

Array dropout(Operand x, const Key& key, double rate) {
  const Entered entered(x);
  if (!(rate >= 0 && rate <= 1)) reject("dropout needs a rate from 0 to 1, not {}", rate);
  if (rate == 0) return x.array;
  const Array is_kept = random::uniform(key, x.array.shape(), f32) >= rate;
  return where(is_kept, x * (rate < 1 ? 1 / (1 - rate) : 0), 0);
}

Array Flatten::operator()(Operand x) const {
  const Entered entered(x);
  if (x.array.ndim() == 0) reject("Flatten needs a batch, not {}", type_of(x.array));
  Shape example = x.array.shape();
  example.erase(0);
  return reshape(x, {x.array.shape(0), example.count()});
}

Array gelu_exact(Operand x) { return gelu(std::move(x), {.approximate = false}); }
Array gelu_tanh(Operand x) { return gelu(std::move(x)); }

}  // namespace cotan::nn
