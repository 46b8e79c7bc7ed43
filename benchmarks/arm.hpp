// The inverse dynamics of an arm with seven joints. peers/arm.py defines it.
#pragma once

#include <cotan/cotan.hpp>

// Half the sum of the squared torques. `state` is the angles, their speeds and their accelerations.
cotan::Array effort(const cotan::Array& state);
