// The sparse Jacobian of a 2-D stencil. peers/stencil.py defines it.
#pragma once

#include "measure.hpp"

// `first_call_s` is the whole build: the pattern, its colouring, compiling and one run.
Measurement measure_stencil();
