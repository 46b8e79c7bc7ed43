// Tapes: what a loop stacks when its length is not fixed. A tape is written once, by one loop, and
// then read by index. Its handle is an ordinary scalar, so tapes can be stacked, batched and taped,
// and its tangent and cotangent are tapes of equal length.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// Elementwise, on arrays of handles of one shape.
Array add_tapes(const Array& a, const Array& b);
Array sum_tapes(const Array& handles, const Ints& axes);

/// The most that one run's tapes may take together: at first, half of the machine's memory. On a
/// GPU they never take more than half of its own.
std::atomic<std::size_t>& tape_byte_limit();
/// What to tell a user whose loop's gradient does not fit.
extern const std::string_view tape_advice;

/// Code for a loop's tapes. They belong to the running program, and sizes count elements.
namespace tapes {

/// A handle points to a tape's elements, and this stands just before them.
struct Header {
  std::uint64_t size;
  std::uint8_t element_bytes;
  DType dtype;
  std::uint32_t slot;  // among the frame's tapes, if the host made it
};

/// The bytes that the frame's tapes may still take, and the error for needing more.
std::size_t room_left(const loops::CallFrame& frame);
[[noreturn]] void fail_on_size(const loops::CallFrame& frame);

/// While it lives, the frame's tapes come from blocks that this thread keeps, and at its end they
/// go back there. A run that needs no more than an earlier one then allocates nothing.
class Recycler {
 public:
  explicit Recycler(loops::CallFrame& frame);
  Recycler(const Recycler&) = delete;
  Recycler& operator=(const Recycler&) = delete;
  ~Recycler();

 private:
  loops::CallFrame& frame_;
  std::vector<Buffer> spare_;
};

loops::Value create(loops::Builder& out, DType dtype, loops::Value size);
/// Keeps the elements that fit. Gives the new handle.
loops::Value resize(loops::Value tape, loops::Value size);
/// `tape`, or if that is the zero handle, a real tape of zeros.
loops::Value readable(loops::Value tape, DType dtype, loops::Value size);
/// `release` frees each tape that was created after `mark`.
loops::Value mark(loops::Builder& out);
void release(loops::Value mark);

}  // namespace tapes
}  // namespace cotan::detail
