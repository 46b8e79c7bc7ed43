// error: arrays are immutable.*x\.at\(i\)\.set\(v\)
#include <cotan/cotan.hpp>

void misuse(cotan::Array x, cotan::Array v) { x(0) = v; }
