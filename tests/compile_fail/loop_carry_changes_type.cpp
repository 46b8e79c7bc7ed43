// error: a loop's body must return the type of its carry
#include <cotan/cotan.hpp>

std::pair<cotan::Array, cotan::Array> step(cotan::Array i, cotan::Array x);
cotan::Array misuse() { return cotan::fori_loop(0, 3, step, 1.0); }
