// Finding the devices of each kind.
#pragma once

#include "core/driver.hpp"

namespace cotan::detail {

struct FoundDrivers {
  std::vector<std::unique_ptr<Driver>> drivers;  // in the order of their indices
  std::string why_none;                          // if there are none: the cause, and what to do
};

/// Neither throws, and each is called once.
FoundDrivers find_cuda_drivers();
FoundDrivers find_opencl_drivers();

}  // namespace cotan::detail
