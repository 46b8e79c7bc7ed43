// Eight models of posteriordb, as programs. Their data is not part of this project.
#pragma once

#include <cotan/prob.hpp>

namespace posteriors {

struct Posterior {
  std::string name;  // of its folder, which holds data.json
  cotan::prob::Program (*program)(const cotan::prob::Values& data);
  double target_accept;  // that its reference draws needed
};

const std::vector<Posterior>& all();

}  // namespace posteriors
