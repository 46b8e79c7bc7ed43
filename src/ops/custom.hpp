// Calls whose derivative is not simply that of their body.
//
// A rule runs when the call is differentiated, which may be long after it was traced, so it must
// own what it uses. Its caller checks the types that it returns. Only the `arguments` reach it: a
// derivative in anything else that the body captures is an error.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

using Body = FunctionRef<Arrays(std::span<const Array>)>;

/// Gives the results and their tangents. No tangent is empty; those of integers are zeros.
using JvpRule =
    std::function<Dual(std::span<const Array> primals, std::span<const Array> tangents)>;
Arrays bind_custom_jvp(Body body, JvpRule rule, std::span<const Array> arguments);

struct VjpRule {
  /// Gives a cotangent for each argument. None that it gets is empty; those of integers are zeros.
  using Backward =
      std::function<Arrays(std::span<const Array> residuals, std::span<const Array> cotangents)>;
  struct Forwarded {
    Arrays results, residuals;
    Backward backward;
  };

  std::function<Forwarded(std::span<const Array> primals)> forward;
};
/// Forward mode works too: it transposes the backward rule.
Arrays bind_custom_vjp(Body body, VjpRule rule, std::span<const Array> arguments);

/// Keeps only what `body` captures for the backward pass, which runs it again, without its effects.
Arrays bind_checkpoint(FunctionRef<Arrays()> body);

}  // namespace cotan::detail
