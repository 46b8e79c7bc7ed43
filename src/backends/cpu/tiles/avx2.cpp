#include "backends/cpu/tiles/kernels.hpp"

constinit const cotan::detail::tiles::KernelSet cotan::detail::tiles::avx2 = this_set;
