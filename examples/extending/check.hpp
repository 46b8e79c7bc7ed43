// How these examples check themselves.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/extend.hpp>

#include <cstdlib>
#include <iostream>

namespace ct = cotan;
using ct::Array;
using Arrays = std::vector<Array>;

inline void check(bool holds, ct::Location location = ct::Location::current()) {
  if (holds) return;
  std::cerr << location.file_name() << ':' << location.line() << ": check failed\n";
  std::exit(EXIT_FAILURE);
}
