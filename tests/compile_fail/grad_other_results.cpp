// error: grad would drop.*use value_and_grad
#include <cotan/cotan.hpp>

std::pair<cotan::Array, cotan::Array> loss_and_accuracy(cotan::Array w);
cotan::Array misuse() { return cotan::grad(loss_and_accuracy)(1.0); }
