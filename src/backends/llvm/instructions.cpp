#include "backends/llvm/instructions.hpp"

#include "backends/cpu/support.hpp"
#include "core/error.hpp"
#include "loops/evaluate.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>

namespace cotan::detail {
namespace {

using llvm::ArrayRef;
using llvm::Value;
using loops::Op;
namespace Intrinsic = llvm::Intrinsic;

unsigned lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 1;
}

llvm::Align alignment_of(const llvm::Type* type) {
  return llvm::Align(type->getScalarSizeInBits() / 8);
}

// How many leading lanes are on, where the mask is known to be just those.
std::optional<unsigned> leading_lanes(const Value* mask, unsigned lanes) {
  if (mask == nullptr) return lanes;
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (known == nullptr) return {};
  unsigned count = 0;
  while (count < lanes && known->getAggregateElement(count)->isOneValue()) ++count;
  for (unsigned lane = count; lane < lanes; ++lane)
    if (!known->getAggregateElement(lane)->isNullValue()) return {};
  return count > 0 ? std::optional(count) : std::nullopt;
}

std::optional<std::int64_t> constant_stride(const LaneAddress& address) {
  const auto* stride = llvm::dyn_cast<llvm::ConstantInt>(address.lane_stride);
  if (stride == nullptr || address.lane_offsets != nullptr) return {};
  return stride->getSExtValue();
}

}  // namespace

llvm::Type* InstructionBuilder::type_of(loops::Type type) {
  if (type.is_buffer()) return getPtrTy();
  llvm::Type* element = type.dtype == f32     ? getFloatTy()
                        : type.dtype == f64   ? getDoubleTy()
                        : type.dtype == bool_ ? getInt1Ty()
                                              : getIntNTy(8 * itemsize(type.dtype));
  return type.is_vector() ? llvm::FixedVectorType::get(element, type.lanes) : element;
}

llvm::Type* InstructionBuilder::stored_type_of(loops::Type type) {
  if (type.dtype == bool_) type.dtype = u8;
  return type_of(type);
}

llvm::Constant* InstructionBuilder::constant(loops::Type type, loops::Bits bits) {
  const DType as_integer = type.dtype == f32 ? u32 : type.dtype == f64 ? u64 : type.dtype;
  llvm::Constant* integer =
      llvm::ConstantInt::get(type_of({as_integer, type.form, type.lanes}), bits);
  return llvm::ConstantExpr::getBitCast(integer, type_of(type));
}

llvm::Constant* InstructionBuilder::lane_numbers(llvm::Type* element, unsigned lanes) {
  llvm::SmallVector<llvm::Constant*, 64> numbers;
  for (unsigned lane = 0; lane < lanes; ++lane)
    numbers.push_back(llvm::ConstantInt::get(element, lane));
  return llvm::ConstantVector::get(numbers);
}

Value* InstructionBuilder::call_at(Value* address, llvm::Type* result, ArrayRef<Value*> arguments) {
  llvm::SmallVector<llvm::Type*, 8> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  return CreateCall(llvm::FunctionType::get(result, types, false), address, arguments);
}

llvm::AllocaInst* InstructionBuilder::stack_slot(llvm::Type* type) {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Value* InstructionBuilder::spill(Value* value) {
  Value* slot =
      stack_slot(llvm::ArrayType::get(value->getType()->getScalarType(), lanes_of(value)));
  CreateAlignedStore(value, slot, alignment_of(value->getType()));
  return slot;
}

Value* InstructionBuilder::pure(const loops::Instr& instr, DType operand, ArrayRef<Value*> in) {
  const unsigned lanes = instr.type.lanes;
  switch (instr.op) {
    case Op::select: return CreateSelect(in[0], in[1], in[2]);
    case Op::convert: return convert(in[0], operand, instr.type);
    case Op::bitcast: return CreateBitCast(in[0], type_of(instr.type));
    case Op::math: return math(instr.math(), in);
    case Op::splat: return CreateVectorSplat(lanes, in[0]);
    case Op::reduce_lanes: return reduce_lanes(instr.reduction(), operand, in[0]);
    case Op::first_lanes: {
      Value* count = CreateSelect(CreateICmpSLT(in[0], getInt64(lanes)), in[0], getInt64(lanes));
      return CreateICmpSLT(lane_numbers(getInt32Ty(), lanes),
                           CreateVectorSplat(lanes, CreateTrunc(count, getInt32Ty())));
    }
    default:
      return is_floating(operand) ? float_op(instr.op, in)
                                  : integer_op(instr.op, is_signed_integer(operand), in);
  }
}

Value* InstructionBuilder::combine(loops::Reduction reduction, DType dtype, Value* a, Value* b) {
  return pure({.op = loops::combining_op(reduction, dtype)}, dtype, {a, b});
}

Value* InstructionBuilder::float_op(Op op, ArrayRef<Value*> in) {
  Value* a = in[0];
  Value* b = in.size() > 1 ? in[1] : nullptr;
  switch (op) {
    case Op::add: return CreateFAdd(a, b);
    case Op::subtract: return CreateFSub(a, b);
    case Op::multiply: return CreateFMul(a, b);
    case Op::divide: {
      // LLVM 19 takes a lane that divides a known zero by a known zero, as an unused one does, to
      // be zero, and then drops the mask that hides its NaN. The fence is no instruction.
      Value* quotient = CreateFDiv(a, b);
      if (!a->getType()->isVectorTy() || llvm::isa<llvm::Constant>(quotient)) return quotient;
      return CreateArithmeticFence(quotient, quotient->getType());
    }
    case Op::multiply_add:
      if (!target_.has_fma()) return CreateFAdd(CreateFMul(a, b), in[2]);
      return CreateIntrinsic(Intrinsic::fma, {a->getType()}, in);
    case Op::scale: {
      Value* product = CreateFMul(a, b);
      Value* zero = llvm::Constant::getNullValue(a->getType());
      Value* has_zero = CreateOr(CreateFCmpOEQ(a, zero), CreateFCmpOEQ(b, zero));
      return CreateSelect(CreateAnd(CreateFCmpUNO(product, product), has_zero), zero, product);
    }
    case Op::ldexp: return ldexp(a, b, in[2]);
    case Op::negate: return CreateFNeg(a);
    case Op::abs: return CreateUnaryIntrinsic(Intrinsic::fabs, a);
    case Op::sqrt: return CreateUnaryIntrinsic(Intrinsic::sqrt, a);
    case Op::floor: return CreateUnaryIntrinsic(Intrinsic::floor, a);
    case Op::ceil: return CreateUnaryIntrinsic(Intrinsic::ceil, a);
    case Op::trunc: return CreateUnaryIntrinsic(Intrinsic::trunc, a);
    case Op::rint: return CreateUnaryIntrinsic(Intrinsic::rint, a);
    case Op::equal: return CreateFCmpOEQ(a, b);
    case Op::not_equal: return CreateFCmpUNE(a, b);
    case Op::less: return CreateFCmpOLT(a, b);
    case Op::less_equal: return CreateFCmpOLE(a, b);
    case Op::min:
    case Op::max: {
      const auto* bound = llvm::dyn_cast<llvm::Constant>(b);
      // Of a vector, `isNaN` says only whether every lane is.
      if (bound != nullptr && b->getType()->isVectorTy()) bound = bound->getSplatValue();
      // Against a constant, one comparison will do, which NaN in `a` fails. The strict one is a
      // single instruction on x86, but would let -0 through a bound of 0.
      if (bound != nullptr && !bound->isNaN() && !bound->isZeroValue())
        return CreateSelect(op == Op::max ? CreateFCmpOGT(b, a) : CreateFCmpOLT(b, a), b, a);
      if (bound != nullptr && !bound->isNaN())
        return CreateSelect(op == Op::max ? CreateFCmpOLE(a, b) : CreateFCmpOGE(a, b), b, a);
      Value* ordered =
          CreateSelect(op == Op::max ? CreateFCmpOGT(a, b) : CreateFCmpOLT(a, b), a, b);
      return CreateSelect(CreateFCmpUNO(a, a), a, ordered);
    }
    default: bug(fmt::format("{} of floats", name_of(op)));
  }
}

Value* InstructionBuilder::ldexp(Value* x, Value* exponent, Value* mask) {
  const bool is_f32 = x->getType()->getScalarType()->isFloatTy();
  const unsigned width = is_f32 ? 16 : 8;
  constexpr int current_rounding = 4;
  llvm::SmallVector<Value*, 8> parts;
  for (unsigned first = 0; first < lanes_of(x); first += width) {
    const auto part = [&](Value* whole) {
      return CreateShuffleVector(whole, llvm::createSequentialMask(first, width, 0));
    };
    Value* const own = part(x);
    parts.push_back(
        CreateIntrinsic(is_f32 ? Intrinsic::x86_avx512_mask_scalef_ps_512
                               : Intrinsic::x86_avx512_mask_scalef_pd_512,
                        {},
                        {own, part(exponent), llvm::Constant::getNullValue(own->getType()),
                         CreateBitCast(part(mask), getIntNTy(width)), getInt32(current_rounding)}));
  }
  return parts.size() > 1 ? llvm::concatenateVectors(*this, parts) : parts[0];
}

Value* InstructionBuilder::integer_op(Op op, bool is_signed, ArrayRef<Value*> in) {
  Value* a = in[0];
  Value* b = in.size() > 1 ? in[1] : nullptr;
  llvm::Type* type = a->getType();
  const auto number = [&](std::uint64_t value) { return llvm::ConstantInt::get(type, value); };
  const auto count = [&] { return CreateAnd(b, number(type->getScalarSizeInBits() - 1)); };
  const auto less = [&](Value* x, Value* y) {
    return is_signed ? CreateICmpSLT(x, y) : CreateICmpULT(x, y);
  };
  switch (op) {
    case Op::add: return CreateAdd(a, b);
    case Op::subtract: return CreateSub(a, b);
    case Op::multiply: return CreateMul(a, b);
    case Op::divide:
    case Op::remainder: {  // the hardware traps on a divisor of 0, and on the lowest value over -1
      Value* by_zero = CreateIsNull(b);
      Value* by_minus_one = is_signed ? CreateIsNull(CreateNot(b)) : by_zero;
      Value* safe = CreateSelect(CreateOr(by_zero, by_minus_one), number(1), b);
      if (op == Op::remainder) return is_signed ? CreateSRem(a, safe) : CreateURem(a, safe);
      Value* quotient = is_signed ? CreateSelect(by_minus_one, CreateNeg(a), CreateSDiv(a, safe))
                                  : CreateUDiv(a, safe);
      return CreateSelect(by_zero, number(0), quotient);
    }
    case Op::negate: return CreateNeg(a);
    case Op::abs: return CreateSelect(less(a, number(0)), CreateNeg(a), a);
    case Op::min: return CreateSelect(less(a, b), a, b);
    case Op::max: return CreateSelect(less(b, a), a, b);
    case Op::bit_and: return CreateAnd(a, b);
    case Op::bit_or: return CreateOr(a, b);
    case Op::bit_xor: return CreateXor(a, b);
    case Op::shift_left: return CreateShl(a, count());
    case Op::shift_right: return is_signed ? CreateAShr(a, count()) : CreateLShr(a, count());
    case Op::equal: return CreateICmpEQ(a, b);
    case Op::not_equal: return CreateICmpNE(a, b);
    case Op::less: return less(a, b);
    case Op::less_equal: return is_signed ? CreateICmpSLE(a, b) : CreateICmpULE(a, b);
    default: bug(fmt::format("{} of integers", name_of(op)));
  }
}

Value* InstructionBuilder::convert(Value* x, DType from, loops::Type to) {
  llvm::Type* type = type_of(to);
  Value* zero = llvm::Constant::getNullValue(x->getType());
  if (to.dtype == bool_) return is_floating(from) ? CreateFCmpUNE(x, zero) : CreateICmpNE(x, zero);
  if (!is_floating(from)) {
    if (!is_floating(to.dtype)) return CreateIntCast(x, type, is_signed_integer(from));
    return is_signed_integer(from) ? CreateSIToFP(x, type) : CreateUIToFP(x, type);
  }
  if (is_floating(to.dtype)) return CreateFPCast(x, type);

  // LLVM's saturating intrinsics would take vectors apart.
  const auto limit = [&](Scalar value, DType dtype) {
    return constant({dtype, to.form, to.lanes}, loops::to_bits(value, dtype));
  };
  const Scalar low = lowest(to.dtype), high = highest(to.dtype);
  Value* result = is_signed_integer(to.dtype) ? CreateFPToSI(x, type) : CreateFPToUI(x, type);
  result = CreateSelect(CreateFCmpOLE(x, limit(low, from)), limit(low, to.dtype), result);
  result = CreateSelect(CreateFCmpOGE(x, limit(high, from)), limit(high, to.dtype), result);
  return CreateSelect(CreateFCmpUNO(x, x), limit(0, to.dtype), result);
}

Value* InstructionBuilder::math(loops::Math function, ArrayRef<Value*> in) {
  const auto evaluate = loops::definition_of(function).evaluate;
  llvm::Type* type = in[0]->getType();
  llvm::Type* wide = type->getWithNewType(getDoubleTy());
  Value* x = CreateFPCast(in[0], wide);
  Value* y = in.size() > 1 ? CreateFPCast(in[1], wide) : nullptr;
  if (!type->isVectorTy())
    return CreateFPCast(call(evaluate, {x, y != nullptr ? y : llvm::UndefValue::get(wide)}), type);
  Value* lanes = spill(x);
  call(apply_to_lanes,
       {address_of(evaluate), lanes, y != nullptr ? spill(y) : lanes, getInt64(lanes_of(x))});
  return CreateFPCast(CreateAlignedLoad(wide, lanes, alignment_of(wide)), type);
}

Value* InstructionBuilder::reduce_lanes(loops::Reduction reduction, DType dtype, Value* vector) {
  if (dtype == bool_) {
    const bool is_any = loops::combining_op(reduction, dtype) == Op::max;
    Value* bits = CreateBitCast(vector, getIntNTy(lanes_of(vector)));
    return is_any ? CreateIsNotNull(bits) : CreateIsNull(CreateNot(bits));
  }
  for (unsigned half = lanes_of(vector) / 2; half > 1; half /= 2)
    vector = combine(reduction, dtype,
                     CreateShuffleVector(vector, llvm::createSequentialMask(0, half, 0)),
                     CreateShuffleVector(vector, llvm::createSequentialMask(half, half, 0)));
  return combine(reduction, dtype, CreateExtractElement(vector, std::uint64_t{0}),
                 CreateExtractElement(vector, 1));
}

Value* InstructionBuilder::lane_pointer(llvm::Type* element, const LaneAddress& address,
                                        unsigned lane) {
  return CreateGEP(element, address.start, CreateMul(address.lane_stride, getInt64(lane)));
}

Value* InstructionBuilder::lane_pointers(llvm::FixedVectorType* type, const LaneAddress& address) {
  const unsigned lanes = type->getNumElements();
  Value* offsets =
      CreateMul(lane_numbers(getInt64Ty(), lanes), CreateVectorSplat(lanes, address.lane_stride));
  if (address.lane_offsets != nullptr) offsets = CreateAdd(offsets, address.lane_offsets);
  return CreateGEP(type->getElementType(), address.start, offsets);
}

// A masked store takes tens of cycles on some AVX2 cores, so there a known tail is plain pieces.
bool InstructionBuilder::prefers_mask(std::optional<unsigned> count) const {
  return !count || (target_.isa == Isa::avx512 && !std::has_single_bit(*count));
}

Value* InstructionBuilder::load_vector(llvm::FixedVectorType* type, const LaneAddress& address,
                                       Value* mask) {
  llvm::Type* element = type->getElementType();
  const llvm::Align alignment = alignment_of(type);
  const int lanes = static_cast<int>(type->getNumElements());
  const std::optional<unsigned> count = leading_lanes(mask, lanes);
  const std::optional<std::int64_t> stride = constant_stride(address);
  Value* zeros = llvm::Constant::getNullValue(type);

  if (stride == 1 && prefers_mask(count))
    return CreateMaskedLoad(type, address.start, alignment, mask, zeros);
  if (count && stride && *stride >= -1 && *stride <= 4) {  // read the whole span, and pick from it
    const int step = static_cast<int>(*stride), last = step * static_cast<int>(*count - 1);
    const int span = std::abs(last) + 1, first = std::min(last, 0);
    auto* whole = llvm::FixedVectorType::get(element, span);
    Value* loaded =
        CreateAlignedLoad(whole, CreateGEP(element, address.start, getInt64(first)), alignment);
    if (step == 1 && span == lanes) return loaded;
    llvm::SmallVector<int, 64> picks(lanes, span);
    for (int lane = 0; lane < static_cast<int>(*count); ++lane) picks[lane] = lane * step - first;
    return CreateShuffleVector(loaded, llvm::Constant::getNullValue(whole), picks);
  }
  if (!count || address.lane_offsets != nullptr)
    return CreateMaskedGather(type, lane_pointers(type, address), alignment, mask, zeros);
  Value* vector = zeros;
  for (unsigned lane = 0; lane < *count; ++lane)
    vector = CreateInsertElement(vector, CreateLoad(element, lane_pointer(element, address, lane)),
                                 lane);
  return vector;
}

Value* InstructionBuilder::load(loops::Type type, const LaneAddress& address, Value* mask) {
  llvm::Type* stored = stored_type_of(type);
  Value* value = type.is_vector()
                     ? load_vector(llvm::cast<llvm::FixedVectorType>(stored), address, mask)
                     : CreateLoad(stored, address.start);
  return type.dtype == bool_ ? CreateIsNotNull(value) : value;
}

void InstructionBuilder::store(loops::Type type, const LaneAddress& address, Value* value,
                               Value* mask) {
  if (type.dtype == bool_) value = CreateZExt(value, stored_type_of(type));
  auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  const llvm::Align alignment = alignment_of(value->getType());
  const std::optional<unsigned> count = leading_lanes(mask, type.lanes);
  if (vector == nullptr) {
    CreateStore(value, address.start);
  } else if (constant_stride(address) == 1) {
    if (prefers_mask(count))
      CreateMaskedStore(value, address.start, alignment, mask);
    else if (*count < type.lanes)
      CreateAlignedStore(CreateShuffleVector(value, llvm::createSequentialMask(0, *count, 0)),
                         address.start, alignment);
    else
      CreateAlignedStore(value, address.start, alignment);
  } else if (count && address.lane_offsets == nullptr) {
    for (unsigned lane = 0; lane < *count; ++lane)
      CreateStore(CreateExtractElement(value, lane),
                  lane_pointer(vector->getElementType(), address, lane));
  } else {
    CreateMaskedScatter(value, lane_pointers(vector, address), alignment, mask);
  }
}

void InstructionBuilder::store_interleaved(loops::Type type, Value* start,
                                           llvm::ArrayRef<Value*> vectors) {
  llvm::SmallVector<Value*, 8> stored;
  for (Value* vector : vectors)
    stored.push_back(type.dtype == bool_ ? CreateZExt(vector, stored_type_of(type)) : vector);
  Value* all = CreateShuffleVector(llvm::concatenateVectors(*this, stored),
                                   llvm::createInterleaveMask(type.lanes, stored.size()));
  CreateAlignedStore(all, start, alignment_of(all->getType()));
}

}  // namespace cotan::detail
