// What the samplers share.
#pragma once

#include <cotan/detail/precision.hpp>
#include <cotan/random.hpp>

namespace cotan::random {

inline std::string describe(const Array& x) { return to_string(Spec{x.dtype(), x.shape()}); }

/// The dtype that `op` gives, which must be a float.
DType float_dtype(const std::string& op, std::optional<DType> dtype);
/// The dtype that draws of `dtype` are computed in.
inline DType working_dtype(DType dtype) { return dtype == f64 ? f64 : f32; }

/// The gap between 1 and the next float, and the least normal float, in f32 or f64.
inline double epsilon_of(DType dtype) { return dtype == f64 ? 0x1p-52 : 0x1p-23; }
inline double tiny_of(DType dtype) { return dtype == f64 ? 0x1p-1022 : 0x1p-126; }

/// Where sizes are named, the op that joins them checks on entry that they are equal.
inline bool known_to_differ(Dim a, Dim b) { return a != b && (a - b).is_constant(); }
/// The shape of the draws: `wanted`, to which that of the parameters must broadcast, or else that.
Shape shape_of_draws(const std::string& op, const Shape& wanted, const Shape& of_parameters);
/// The key, moved to the GPU that holds any of these.
Key beside(const Key& key, std::initializer_list<Array> parameters);

}  // namespace cotan::random
