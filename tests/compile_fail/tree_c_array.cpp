// error: this struct is not a tree.*fields\(\)
#include <cotan/cotan.hpp>

struct Model {
  cotan::Array weights[2];
};

auto misuse(const Model& model) { return cotan::tree_leaves(model); }
