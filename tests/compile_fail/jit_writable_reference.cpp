// error: a jitted function cannot take a non-const reference
#include <cotan/cotan.hpp>

cotan::Array advance(cotan::Array& state);
cotan::Array misuse(cotan::Array state) { return cotan::jit(advance)(state); }
