// The whole demo, for one process or for each of several.
#pragma once

#include "classifier.hpp"

namespace fashion_mnist {

// Gives the exit status.
int run_demo(int argc, char** argv, const Team& team = {});

}  // namespace fashion_mnist
