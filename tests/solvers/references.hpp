// Written by tools/make_solver_references.py with SciPy 1.18.1. Do not edit.
#pragma once

namespace scipy {

// clang-format off
inline constexpr double predators[] = {
    1.531230779703,
    0.4101551742528,
    0.9703304511558,
    1.909853838059,
    1.026344767575,
    0.9096910781372,
};
inline constexpr double predators_steps[] = {
    234,
};
inline constexpr double robertson[] = {
    0.985172113861,
    3.386395378975e-05,
    0.01479402218522,
    0.7158270687194,
    9.185534764559e-06,
    0.2841637457458,
    0.004938274520998,
    1.984994087962e-08,
    0.9950617056291,
};
inline constexpr double saturation[] = {
    467.9691546381,
    0.0002391491371945,
};
inline constexpr double bratu[] = {
    0.1829811767013,
    0.340945857465,
    0.4696130986579,
    0.5649600216622,
    0.6236532479097,
    0.6434770660992,
    0.6236532479097,
    0.5649600216622,
    0.4696130986579,
    0.340945857465,
    0.1829811767013,
};
// clang-format on

}  // namespace scipy
