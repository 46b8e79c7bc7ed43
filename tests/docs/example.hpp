// The code blocks of the documentation, which extract_examples.cmake turns into functions.
#pragma once

#include <vector>

struct Example {
  const char* place;  // page and line
  int (*run)();
};

extern const std::vector<Example> examples;
