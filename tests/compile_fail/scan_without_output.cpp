// error: the body of a scan must return std::pair
#include <cotan/cotan.hpp>

cotan::Array step(cotan::Array total, cotan::Array x);
auto misuse(cotan::Array xs) { return cotan::scan(step, 0.0, xs); }
