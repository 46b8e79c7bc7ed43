#include "backends/cpu/tiles/kernels.hpp"

constinit const cotan::detail::tiles::KernelSet cotan::detail::tiles::baseline = this_set;
