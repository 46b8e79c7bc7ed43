// error: (could not convert|no matching function).*(VmapOptions|vmap)
#include <cotan/cotan.hpp>

cotan::Array weigh(cotan::Array w, cotan::Array x);
auto misuse = cotan::vmap(weigh, {0, 1});
