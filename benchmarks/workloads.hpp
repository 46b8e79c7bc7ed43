#pragma once

#include "measure.hpp"

#include <string_view>
#include <vector>

struct Workload {
  std::string_view name;
  Measurement (*run)();
};

extern const std::vector<Workload> workloads;
