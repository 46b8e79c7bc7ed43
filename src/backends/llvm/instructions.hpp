// LLVM instructions for the Loops ops that need no context: arithmetic and memory accesses.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

#include <llvm/IR/IRBuilder.h>

namespace cotan::detail {

/// Where the lanes of an access lie. Lane `i` is `i * lane_stride + lane_offsets[i]` elements on.
struct LaneAddress {
  llvm::Value* start = nullptr;
  llvm::Value* lane_stride = nullptr;
  llvm::Value* lane_offsets = nullptr;  // may be null
};

class InstructionBuilder : public llvm::IRBuilder<> {
 public:
  InstructionBuilder(llvm::LLVMContext& context, const Target& target)
      : IRBuilder(context), target_(target) {}

  llvm::Type* type_of(loops::Type type);
  /// As `type_of`, but a bool takes a byte.
  llvm::Type* stored_type_of(loops::Type type);

  llvm::Constant* constant(loops::Type type, loops::Bits bits);
  llvm::Constant* lane_numbers(llvm::Type* element, unsigned lanes);
  /// The address of something in this process.
  template <class T>
  llvm::Value* address_of(T* object) {
    return CreateIntToPtr(getInt64(reinterpret_cast<std::uintptr_t>(object)), getPtrTy());
  }
  template <class Result, class... Parameters>
  llvm::Value* call(Result (*function)(Parameters...), llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::Type* number = std::is_floating_point_v<Result> ? getDoubleTy() : getInt64Ty();
    return call_at(address_of(function), std::is_void_v<Result> ? getVoidTy() : number, arguments);
  }

  /// A place on the stack for the whole function.
  llvm::AllocaInst* stack_slot(llvm::Type* type);
  /// A new stack slot that holds `value`.
  llvm::Value* spill(llvm::Value* value);

  /// A pure op of its operands. `operand` is the first one's dtype.
  llvm::Value* pure(const loops::Instr& instr, DType operand, llvm::ArrayRef<llvm::Value*> in);
  llvm::Value* combine(loops::Reduction reduction, DType dtype, llvm::Value* a, llvm::Value* b);

  /// `mask` may be null.
  llvm::Value* load(loops::Type type, const LaneAddress& address, llvm::Value* mask);
  void store(loops::Type type, const LaneAddress& address, llvm::Value* value, llvm::Value* mask);
  /// Stores the first lane of each vector, then the second of each, and so on.
  void store_interleaved(loops::Type type, llvm::Value* start,
                         llvm::ArrayRef<llvm::Value*> vectors);

 private:
  llvm::Value* ldexp(llvm::Value* x, llvm::Value* exponent, llvm::Value* mask);
  [[nodiscard]] bool prefers_mask(std::optional<unsigned> count) const;
  llvm::Value* call_at(llvm::Value* address, llvm::Type* result,
                       llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* float_op(loops::Op op, llvm::ArrayRef<llvm::Value*> in);
  llvm::Value* integer_op(loops::Op op, bool is_signed, llvm::ArrayRef<llvm::Value*> in);
  llvm::Value* convert(llvm::Value* x, DType from, loops::Type to);
  llvm::Value* math(loops::Math function, llvm::ArrayRef<llvm::Value*> in);
  llvm::Value* reduce_lanes(loops::Reduction reduction, DType dtype, llvm::Value* vector);
  llvm::Value* load_vector(llvm::FixedVectorType* type, const LaneAddress& address,
                           llvm::Value* mask);
  llvm::Value* lane_pointer(llvm::Type* element, const LaneAddress& address, unsigned lane);
  llvm::Value* lane_pointers(llvm::FixedVectorType* type, const LaneAddress& address);

  Target target_;
};

}  // namespace cotan::detail
