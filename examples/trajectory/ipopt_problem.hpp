// Hands IPOPT a problem that is written with arrays, along with its exact, sparse derivatives.
#pragma once

#include <cotan/cotan.hpp>

#include <functional>
#include <vector>

// Minimise `cost(x)` where `constraints(x)` is zero and `x` is within its bounds.
struct Problem {
  std::function<cotan::Array(cotan::Array)> cost;
  std::function<cotan::Array(cotan::Array)> constraints;  // gives a vector
  cotan::Array start, lower, upper;                       // f64, of one shape
};

// Throws if IPOPT finds no optimum.
cotan::Array solve(const Problem& problem);
