#include "core/counters.hpp"

namespace cotan::detail {

Counters& counters() {
  constinit thread_local Counters counts;
  return counts;
}

}  // namespace cotan::detail
