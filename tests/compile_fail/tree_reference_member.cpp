// error: this struct is not a tree.*fields\(\)
#include <cotan/cotan.hpp>

struct Model {
  const cotan::Array& weight;
};

Model misuse(const Model& model) { return cotan::tree_map(cotan::zeros_like, model); }
