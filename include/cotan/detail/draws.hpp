// The primitives behind <cotan/random.hpp> and <cotan/samplers.hpp>. Each u64 of `seeds` is the key
// of one element's own stream. An invalid parameter gives NaN.
#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// The Threefry-2x32 hash, 20 rounds. Each u64 holds two words, with the first in its high half.
Array threefry_2x32(Operand key, Operand counter);

/// These have the dtype of `a`, which is f32 or f64, and are differentiable in it.
Array draw_gamma(const Array& seeds, const Array& a);
Array draw_log_gamma(const Array& seeds, const Array& a);
/// These give whole numbers, as f64.
Array draw_poisson(const Array& seeds, const Array& rate);
Array draw_binomial(const Array& seeds, const Array& n, const Array& p);

/// What the parameters of a draw must meet, where it gives integers and so cannot be NaN.
enum class Requirement : std::uint8_t { rate, logits, weights };
/// `integers`, or an Error where `holds` is false. Like an index check, it is not an effect.
Array required(Requirement requirement, const Array& holds, const Array& integers);

}  // namespace cotan::detail
