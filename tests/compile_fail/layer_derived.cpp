// error: this class adds members that the fields\(\) of its base leaves out
#include <cotan/nn/linear.hpp>

struct Scaled : cotan::nn::Linear<2, 2> {
  cotan::Array scale;
};
auto misuse(const Scaled& layer) { return cotan::tree_leaves(layer); }
