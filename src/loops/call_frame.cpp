#include "loops/call_frame.hpp"

namespace cotan::detail::loops {

Bits run_callee(CallFrame* frame, const Callee* callee, const Bits* arguments) noexcept {
  if (frame->failure.check != nullptr) return 0;
  try {
    return callee->run(*frame, arguments);
  } catch (...) {
    static const Check threw{};
    frame->thrown = std::current_exception();
    frame->failure.record(threw, 0, 0);
    return 0;
  }
}

}  // namespace cotan::detail::loops
