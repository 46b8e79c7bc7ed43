// What the CPU schedule needs to know about the processor.
#pragma once

#include "core/machine.hpp"

#include <cotan/dtype.hpp>

namespace cotan::detail {

struct Target {
  Isa isa = selected_isa();

  [[nodiscard]] int vector_bytes() const {
    return isa == Isa::avx512 ? 64 : isa == Isa::avx2 ? 32 : 16;
  }
  [[nodiscard]] int lanes(DType dtype) const {
    return vector_bytes() / static_cast<int>(itemsize(dtype));
  }
  [[nodiscard]] int vector_registers() const { return isa == Isa::avx512 || is_arm ? 32 : 16; }
  /// Without it, `multiply_add` rounds twice.
  [[nodiscard]] bool has_fma() const { return isa != Isa::baseline || is_arm; }
  /// Whether `Op::ldexp` runs on this type.
  [[nodiscard]] bool has_ldexp(DType dtype, int count) const {
    return std::min(isa, host_isa()) == Isa::avx512 && count % lanes(dtype) == 0;
  }
  /// Whether cotan's own assembler makes code for it, and this host can run that.
  [[nodiscard]] bool has_assembler() const {
    return !is_arm && std::min(isa, host_isa()) >= Isa::avx2;
  }

  /// A product cuts its result's rows only at multiples of this.
  static constexpr std::int64_t product_granule_bytes = 256;

#ifdef __aarch64__
  static constexpr bool is_arm = true;
#else
  static constexpr bool is_arm = false;
#endif
};

}  // namespace cotan::detail
