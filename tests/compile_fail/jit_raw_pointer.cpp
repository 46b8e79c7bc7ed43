// error: a raw pointer cannot be passed to a jitted function
#include <cotan/cotan.hpp>

cotan::Array scale(cotan::Array x, const double* factor);
cotan::Array misuse(const double* factor) { return cotan::jit(scale)(1.0, factor); }
