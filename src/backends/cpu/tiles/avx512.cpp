#include "backends/cpu/tiles/kernels.hpp"

constinit const cotan::detail::tiles::KernelSet cotan::detail::tiles::avx512 = this_set;
