// error: arrays are immutable.*x\.at\(i\)\.add\(v\)
#include <cotan/cotan.hpp>

void misuse(cotan::Array x) { x(0) += 1; }
