// Programs for every exporter.
#pragma once

#include "support/exported.hpp"
#include "support/inspect.hpp"

namespace cotan::test {

/// Branches and loops of each kind on a vector, with the gradient of those that need no tape.
Arrays with_control_flow(const Arrays& in);
/// First and second derivatives through nested loops of unknown length.
Arrays with_tapes(const Arrays& in);

Arrays network_inputs();
Arrays network_gradient(const Arrays& in);

void expect_as_eager(const Mode& mode, const Function& f, const Arrays& inputs);

}  // namespace cotan::test
