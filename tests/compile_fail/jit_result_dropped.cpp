// error: ignoring return value
#include <cotan/cotan.hpp>

std::pair<cotan::Array, cotan::Array> step(cotan::Array state);
void misuse(cotan::Array state) { cotan::jit(step)(state); }
