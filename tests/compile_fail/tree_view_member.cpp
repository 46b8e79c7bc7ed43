// error: this type is not a tree
#include <cotan/cotan.hpp>

struct Model {
  std::span<cotan::Array> weights;
};

cotan::Array predict(const Model& model);
cotan::Array misuse(const Model& model) { return cotan::jit(predict)(model); }
