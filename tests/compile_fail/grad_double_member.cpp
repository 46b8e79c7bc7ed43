// error: would get no gradient.*Static<double>
#include <cotan/cotan.hpp>

struct Layer {
  cotan::Array weight;
  double bias;
};

cotan::Array loss(const std::vector<Layer>& layers);
auto misuse(const std::vector<Layer>& layers) { return cotan::grad(loss)(layers); }
