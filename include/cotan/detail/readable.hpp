// What a library may ask of the recorder.
#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// False for a value that depends on the inputs of a function that is being traced.
bool can_read(const Array& x);
/// Whether it is made from C++ scalars alone.
bool is_weak_scalar(const Array& x);
/// Whether ops are being recorded into a program, and not run.
bool is_staging();
/// A number for the innermost transform, loop or branch that is being traced, or 0.
std::uint64_t current_trace();

/// While it lives, the bools and integers of the innermost trace can be read. They have the values
/// that `examples` of its `inputs` give them, so what is traced holds only where they keep those.
class Assumptions {
 public:
  struct Read {
    Array recorded, value;
  };

  Assumptions(std::span<const Array> inputs, std::span<const Array> examples);
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;
  ~Assumptions();

  [[nodiscard]] const std::vector<Read>& reads() const { return reads_; }

 private:
  friend class Recorder;
  std::span<const Array> inputs_, examples_;
  std::uint64_t trace_;
  Assumptions* outer_;
  std::vector<Read> reads_;
};

}  // namespace cotan::detail
