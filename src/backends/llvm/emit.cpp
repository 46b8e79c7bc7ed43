#include "backends/llvm/emit.hpp"

#include "backends/cpu/product.hpp"
#include "backends/cpu/support.hpp"
#include "backends/llvm/instructions.hpp"
#include "compile/schedule/interleaving.hpp"
#include "core/error.hpp"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <algorithm>
#include <bit>
#include <map>

namespace cotan::detail {
namespace {

using namespace loops;
using llvm::ArrayRef;
using llvm::Value;

// Above this, optimising straight-line code takes far longer than it can save.
constexpr std::size_t longest_optimised_run = 400;

// A long host runs each instruction once, unless it has loops of its own.
bool is_long_host(const Function& host) {
  return host[entry_block].instrs.size() + host.parameters().size() > longest_optimised_run &&
         !host.has(Op::loop);
}

bool has_own_loop(const Function& kernel) {
  return std::ranges::any_of(kernel[entry_block].instrs, [&](Id id) {
    return kernel[id].op == Op::loop && kernel[id].loop_kind() != LoopKind::threads;
  });
}

// What the functions of one program share.
struct Unit : ProgramSource {
  bool has_long_host = is_long_host(program.host);

  [[nodiscard]] std::string name_of_kernel(std::size_t number) const {
    return fmt::format("{}_kernel{}", name, number);
  }
  // One that only hands out work is inlined, as each function costs time to compile. But in a
  // long host, their records would add up on the stack.
  [[nodiscard]] bool is_inlined(const Function& kernel) const {
    return !has_long_host && !has_own_loop(kernel) &&
           kernel[entry_block].instrs.size() <= longest_optimised_run;
  }
};

// Whether its body becomes a function of its own.
bool has_closure(const Instr& instr) {
  return instr.is_loop(LoopKind::threads) ||
         (instr.op == Op::tiled_product && instr.operands.size() % 2 == 0);
}

llvm::Function* declare(llvm::Module& module, const std::string& name,
                        ArrayRef<llvm::Type*> parameters) {
  if (llvm::Function* known = module.getFunction(name)) return known;
  auto* type =
      llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), parameters, false);
  auto* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->setDoesNotThrow();
  function->addFnAttr("min-legal-vector-width", "512");  // or AVX-512 vectors are split in two
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("probe-stack", "inline-asm");
  return function;
}

// A function of a pointer, to the call frame or a closure's data, and of the block's arguments.
llvm::Function* declare_block(llvm::Module& module, const std::string& name, const Function& source,
                              BlockId block) {
  InstructionBuilder types(module.getContext(), {});
  llvm::SmallVector<llvm::Type*, 16> parameters{types.getPtrTy()};
  for (const Id id : source[block].arguments) parameters.push_back(types.type_of(source[id].type));
  return declare(module, name, parameters);
}

llvm::SmallVector<Value*, 8> arguments_after_first(llvm::Function& function) {
  return llvm::SmallVector<Value*, 8>(llvm::drop_begin(llvm::make_pointer_range(function.args())));
}

// These are made where they are used, so a closure need not capture them.
bool is_free(const Instr& instr) { return instr.op <= Op::lane_index; }

std::vector<Id> captures_of(const Function& source, const Instr& owner) {
  ValueTable<bool> known = defined_in(source, owner.body);
  std::vector<Id> captures;
  source.walk(owner.body, [&](Id, const Instr& instr) {
    source.for_each_use(instr, [&](Id id) {
      if (!is_free(source[id]) && !std::exchange(known[id], true)) captures.push_back(id);
    });
  });
  return captures;
}

std::string closure_name(const std::string& kernel, const Instr& owner) {
  return fmt::format("{}_body{}", kernel, static_cast<std::uint32_t>(owner.body));
}

// A local buffer can live in registers if each access is a whole element or vector at a fixed
// place.
ValueTable<bool> find_register_buffers(const Function& function) {
  ValueTable<bool> in_registers(function);
  ValueTable<int> lanes(function);
  function.walk(entry_block, [&](Id id, const Instr& instr) {
    if (instr.op == Op::allocate) in_registers[id] = true;
    for (const Id buffer : instr.operands) {
      if (!in_registers[buffer]) continue;
      const int width = instr.type.lanes;
      const auto is_whole = [&](const Affine& index) {
        if (!index.offset.is_constant() || index.offset % width != 0) return false;
        if (index.terms.size() != 1) return index.terms.empty();
        return function[index.terms[0].value].op == Op::lane_index && index.terms[0].stride == 1;
      };
      const int earlier_width = std::exchange(lanes[buffer], width);
      in_registers[buffer] = instr.is_access() && !instr.has_mask() &&
                             is_whole(function.index_of(instr)) &&
                             (earlier_width == 0 || earlier_width == width);
    }
    if (!instr.has_body() ||
        (instr.op != Op::tiled_product && instr.loop_kind() != LoopKind::threads))
      return;
    const ValueTable<bool> inside = defined_in(function, instr.body);  // a closure needs an address
    function.walk(instr.body, [&](Id, const Instr& inner) {
      for (const Id operand : inner.operands) in_registers[operand] &= inside[operand];
    });
  });
  return in_registers;
}

// One LLVM function being written, perhaps from several Loops functions.
class Routine {
 public:
  Routine(llvm::Function* function, const Unit& unit)
      : ir(function->getContext(), unit.target), unit_(unit), function_(function) {
    ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  }

  /// Everything in the first block dominates the rest, so sizes are computed there.
  void start(Value* call_frame) {
    frame = call_frame;
    llvm::BasicBlock* body = new_block();
    preamble_end_ = ir.CreateBr(body);
    ir.SetInsertPoint(body);
  }

  void finish() {
    ir.CreateRetVoid();
    if (registers_.empty()) return;
    llvm::DominatorTree dominators(*function_);
    llvm::PromoteMemToReg(registers_, dominators);
  }

  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(ir.getContext(), "", function_); }
  llvm::AllocaInst* new_register(llvm::Type* type) {
    return registers_.emplace_back(ir.stack_slot(type));
  }
  [[nodiscard]] llvm::Module& module() const { return *function_->getParent(); }

  Value* size(Dim dim) {
    if (dim.is_constant()) return ir.getInt64(dim.value());
    Value*& total = sizes_[DimAccess::bits(dim)];
    if (total != nullptr) return total;
    llvm::IRBuilder<> early(preamble_end_);
    Value* values = early.CreateLoad(
        early.getPtrTy(),
        early.CreateConstGEP1_64(early.getInt8Ty(), frame, offsetof(CallFrame, sizes)));
    const SizeFormula formula(dim, unit_.program.symbols);
    total = early.getInt64(0);
    for (const Monomial& term : formula.terms()) {
      Value* product = early.getInt64(term.coefficient);
      for (const Symbol factor : term.factors) {
        Value* slot = early.CreateConstGEP1_64(early.getInt64Ty(), values,
                                               static_cast<std::uint64_t>(factor));
        product = early.CreateMul(product, early.CreateLoad(early.getInt64Ty(), slot));
      }
      total = early.CreateAdd(total, product);
    }
    return total;
  }

  InstructionBuilder ir;
  Value* frame = nullptr;

 private:
  const Unit& unit_;
  llvm::Function* function_;
  llvm::Instruction* preamble_end_ = nullptr;
  std::vector<llvm::AllocaInst*> registers_;
  std::map<std::uint64_t, Value*> sizes_;
};

// Writes the blocks of one Loops function into a Routine.
class Emitter {
 public:
  Emitter(const Function& source, std::string name, Routine& routine, const Unit& unit)
      : source_(source),
        name_(std::move(name)),
        routine_(routine),
        ir_(routine.ir),
        unit_(unit),
        values_(source),
        in_registers_(find_register_buffers(source)),
        interleaved_(find_interleaved_stores(source)) {}

  void emit_block(BlockId block, ArrayRef<Value*> arguments = {}) {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      values_[source_[block].arguments[i]] = arguments[i];
    for (const Id id : source_[block].instrs)
      if (!is_free(source_[id])) values_[id] = emit(id, source_[id]);
  }

  void capture(Id id, Value* value) { values_[id] = value; }

 private:
  Value* value(Id id) {
    const Instr& instr = source_[id];
    if (instr.op == Op::constant) return ir_.constant(instr.type, instr.immediate);
    if (instr.op == Op::size) return routine_.size(instr.size());
    if (instr.op == Op::lane_index) return ir_.lane_numbers(ir_.getInt64Ty(), instr.type.lanes);
    return values_[id];
  }

  Value* emit(Id id, const Instr& instr) {
    llvm::SmallVector<Value*, 8> in;
    for (const Id operand : instr.operands) in.push_back(value(operand));
    switch (instr.op) {
      case Op::offset: return address_of(instr).start;
      case Op::allocate: return in_registers_[id] ? nullptr : emit_stack_buffer(instr);
      case Op::store:
        if (const auto group = interleaved_.find(id); group != interleaved_.end())
          return emit_interleaved(group->second);
        [[fallthrough]];
      case Op::load:
      case Op::accumulate: return emit_access(instr, in);
      case Op::copy:
        return ir_.call(
            copy_unless_same,
            {in[0], in[1], routine_.size(instr.size() * itemsize(dtype_of_first(instr)))});
      case Op::loop:
        if (instr.loop_kind() != LoopKind::threads) return emit_loop(instr, in[0], in[1]);
        return ir_.call(run_tasks, {closure_code(instr), closure_data(instr), in[1]});
      case Op::branch: return emit_if(in[0], nullptr, [&] { emit_block(instr.body); });
      case Op::buffer_at: return ir_.CreateIntToPtr(in[0], ir_.getPtrTy());
      case Op::leave: return emit_leave(in[0]);
      case Op::failed: {
        Value* failure =
            ir_.CreateConstGEP1_64(ir_.getInt8Ty(), routine_.frame, offsetof(CallFrame, failure));
        return ir_.CreateIsNotNull(ir_.CreateLoad(ir_.getPtrTy(), failure));
      }
      case Op::call:  // its arguments all take 64 bits, so the record is an array
        return ir_.call(
            run_callee,
            {routine_.frame, ir_.address_of(&source_.callees[instr.immediate]), record_of(in)});
      case Op::check: return emit_check(instr, in);
      case Op::launch: return emit_launch(instr, in);
      case Op::tiled_product: return emit_product(instr, in);
      case Op::product: bug("a product was not scheduled");
      default: return ir_.pure(instr, dtype_of_first(instr), in);
    }
  }

  [[nodiscard]] DType dtype_of_first(const Instr& instr) const {
    return source_[instr.operands[0]].type.dtype;
  }

  Value* emit_stack_buffer(const Instr& instr) {
    llvm::AllocaInst* buffer = ir_.stack_slot(
        llvm::ArrayType::get(ir_.stored_type_of({instr.type.dtype}), instr.size().value()));
    buffer->setAlignment(llvm::Align(unit_.target.vector_bytes()));
    return buffer;
  }

  // Terms come outermost first, so each prefix of the chain is invariant in the loops inside it.
  LaneAddress address_of(const Instr& instr) {
    llvm::Type* element = ir_.stored_type_of({dtype_of_first(instr)});
    const Affine& index = source_.index_of(instr);
    LaneAddress address{value(instr.operands[0]), ir_.getInt64(0)};
    for (const auto [id, stride] : index.terms) {
      const Instr& term = source_[id];
      Value* step = routine_.size(stride);
      if (term.op == Op::lane_index) {
        address.lane_stride = step;
      } else if (term.type.is_vector()) {
        Value* offsets = ir_.CreateMul(value(id), ir_.CreateVectorSplat(term.type.lanes, step));
        address.lane_offsets = address.lane_offsets != nullptr
                                   ? ir_.CreateAdd(address.lane_offsets, offsets)
                                   : offsets;
      } else {
        address.start = ir_.CreateGEP(element, address.start,
                                      stride == 1 ? value(id) : ir_.CreateMul(value(id), step));
      }
    }
    if (index.offset != 0)
      address.start = ir_.CreateGEP(element, address.start, routine_.size(index.offset));
    return address;
  }

  Value* emit_access(const Instr& instr, ArrayRef<Value*> in) {
    llvm::AllocaInst* cell = nullptr;
    LaneAddress address;
    if (in_registers_[instr.operands[0]]) {
      llvm::AllocaInst*& known =
          cells_[{instr.operands[0], source_.index_of(instr).offset.value()}];
      cell = known = known != nullptr ? known : routine_.new_register(ir_.type_of(instr.type));
    } else {
      address = address_of(instr);
    }
    Value* mask = instr.has_mask() ? in.back() : nullptr;
    const auto read = [&]() -> Value* {
      return cell != nullptr ? ir_.CreateLoad(cell->getAllocatedType(), cell)
                             : ir_.load(instr.type, address, mask);
    };
    if (instr.op == Op::load) return read();
    Value* written = instr.op == Op::store
                         ? in[1]
                         : ir_.combine(instr.reduction(), instr.type.dtype, read(), in[1]);
    if (cell != nullptr)
      ir_.CreateStore(written, cell);
    else
      ir_.store(instr.type, address, written, mask);
    return nullptr;
  }

  Value* emit_interleaved(std::span<const Id> stores) {
    if (stores.empty()) return nullptr;
    llvm::SmallVector<Value*, 8> columns;
    for (const Id store : stores) columns.push_back(value(source_[store].operands[1]));
    ir_.store_interleaved(source_[stores[0]].type, address_of(source_[stores[0]]).start, columns);
    return nullptr;
  }

  template <class Body>
  Value* emit_if(Value* condition, llvm::MDNode* weights, Body body) {
    const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition);
    if (known != nullptr) {
      if (known->isOne()) body();
      return nullptr;
    }
    llvm::BasicBlock* taken = routine_.new_block();
    llvm::BasicBlock* after = routine_.new_block();
    ir_.CreateCondBr(condition, taken, after, weights);
    ir_.SetInsertPoint(taken);
    body();
    ir_.CreateBr(after);
    ir_.SetInsertPoint(after);
    return nullptr;
  }

  Value* emit_loop(const Instr& loop, Value* begin, Value* end) {
    return emit_if(ir_.CreateICmpSLT(begin, end), nullptr, [&] {
      llvm::BasicBlock* before = ir_.GetInsertBlock();
      llvm::BasicBlock* top = routine_.new_block();
      ir_.CreateBr(top);
      ir_.SetInsertPoint(top);
      llvm::PHINode* counter = ir_.CreatePHI(ir_.getInt64Ty(), 2);
      llvm::BasicBlock* after = routine_.new_block();
      llvm::BasicBlock* outer_exit = std::exchange(loop_exit_, after);
      emit_block(loop.body, {counter});
      loop_exit_ = outer_exit;
      after->moveAfter(ir_.GetInsertBlock());
      Value* next = ir_.CreateNSWAdd(counter, ir_.getInt64(loop.step()));
      counter->addIncoming(begin, before);
      counter->addIncoming(next, ir_.GetInsertBlock());
      ir_.CreateCondBr(ir_.CreateICmpSLT(next, end), top, after);
      ir_.SetInsertPoint(after);
    });
  }

  Value* emit_leave(Value* condition) {
    llvm::BasicBlock* rest = routine_.new_block();
    ir_.CreateCondBr(condition, loop_exit_, rest,
                     llvm::MDBuilder(ir_.getContext()).createUnlikelyBranchWeights());
    ir_.SetInsertPoint(rest);
    return nullptr;
  }

  Value* emit_check(const Instr& instr, ArrayRef<Value*> in) {
    const unsigned lanes = source_[instr.operands[0]].type.lanes;
    Value* fails =
        ir_.CreateIsNotNull(ir_.CreateBitCast(ir_.CreateNot(in[0]), ir_.getIntNTy(lanes)));
    return emit_if(fails, llvm::MDBuilder(ir_.getContext()).createUnlikelyBranchWeights(), [&] {
      Value* holds = ir_.CreateZExt(in[0], in[0]->getType()->getWithNewBitWidth(8));
      ir_.call(record_failure, {routine_.frame, ir_.address_of(&source_.checks[instr.immediate]),
                                ir_.spill(holds), ir_.spill(in[1]), ir_.spill(in[2])});
    });
  }

  Value* emit_launch(const Instr& launch, ArrayRef<Value*> in) {
    const Function& kernel = unit_.program.kernels[launch.immediate];
    if (kernel.spills > 0)
      return ir_.call(std::bit_cast<void (*)(void*)>(unit_.assembled[launch.immediate]),
                      {record_of(in)});
    const std::string name = unit_.name_of_kernel(launch.immediate);
    if (unit_.is_inlined(kernel)) {
      Emitter(kernel, name, routine_, unit_).emit_block(entry_block, in);
      return nullptr;
    }
    llvm::SmallVector<Value*, 8> arguments{routine_.frame};
    arguments.append(in.begin(), in.end());
    return ir_.CreateCall(declare_block(routine_.module(), name, kernel, entry_block), arguments);
  }

  Value* emit_product(const Instr& instr, ArrayRef<Value*> in) {
    const Product& product = source_.products[instr.immediate];
    const bool gathers_a = in.size() >= 4 && !product.gathers_b;
    llvm::SmallVector<Value*, 20> fields{ir_.getInt64(static_cast<int>(unit_.target.isa))};
    for (const Dim size :
         {Dim(itemsize(instr.type.dtype)), product.rows, product.columns, product.depth,
          product.a_row, product.a_column, product.b_row, product.b_column})
      fields.push_back(routine_.size(size));
    fields.append({in[0], in[1]});
    Value* const null = llvm::ConstantPointerNull::get(ir_.getPtrTy());
    fields.append({gathers_a ? in[2] : null, gathers_a ? in[3] : null});
    fields.append({product.gathers_b ? in[2] : null, product.gathers_b ? in[3] : null});
    if (has_closure(instr))
      fields.append({closure_code(instr), closure_data(instr)});
    else
      fields.append({null, in.back()});
    static_assert(sizeof(ProductCall) == 17 * sizeof(std::int64_t));
    return ir_.call(run_product, {routine_.frame, record_of(fields)});
  }

  Value* record_of(ArrayRef<Value*> fields) {
    llvm::SmallVector<llvm::Type*, 16> types;
    for (const Value* field : fields) types.push_back(field->getType());
    auto* type = llvm::StructType::get(ir_.getContext(), types);
    Value* record = ir_.stack_slot(type);
    for (unsigned i = 0; i < fields.size(); ++i)
      ir_.CreateStore(fields[i], ir_.CreateStructGEP(type, record, i));
    return record;
  }

  // The call frame, then each value that the body of `owner` takes from outside.
  Value* closure_data(const Instr& owner) {
    llvm::SmallVector<Value*, 16> fields{routine_.frame};
    for (const Id id : captures_of(source_, owner)) fields.push_back(value(id));
    return record_of(fields);
  }

  Value* closure_code(const Instr& owner) {
    return declare_block(routine_.module(), closure_name(name_, owner), source_, owner.body);
  }

  const Function& source_;
  std::string name_;
  Routine& routine_;
  InstructionBuilder& ir_;
  const Unit& unit_;
  ValueTable<Value*> values_;
  ValueTable<bool> in_registers_;
  std::map<Id, std::vector<Id>> interleaved_;
  llvm::BasicBlock* loop_exit_ = nullptr;
  std::map<std::pair<Id, std::int64_t>, llvm::AllocaInst*> cells_;  // by buffer and offset
};

void emit_closure(const Function& kernel, const std::string& name, const Instr& owner,
                  const Unit& unit, llvm::Module& module) {
  llvm::Function* function = declare_block(module, closure_name(name, owner), kernel, owner.body);
  Routine routine(function, unit);
  InstructionBuilder& ir = routine.ir;
  const std::vector<Id> captures = captures_of(kernel, owner);
  llvm::SmallVector<llvm::Type*, 16> fields{ir.getPtrTy()};
  for (const Id id : captures) fields.push_back(ir.type_of(kernel[id].type));
  auto* record = llvm::StructType::get(ir.getContext(), fields);
  const auto field = [&](unsigned i) {
    return ir.CreateLoad(fields[i], ir.CreateStructGEP(record, function->getArg(0), i));
  };
  routine.start(field(0));
  Emitter body(kernel, name, routine, unit);
  for (unsigned i = 0; i < captures.size(); ++i) body.capture(captures[i], field(i + 1));
  body.emit_block(owner.body, arguments_after_first(*function));
  routine.finish();
}

}  // namespace

void emit_host(const ProgramSource& source, const Modules& modules) {
  const Unit unit{source};
  const Function& host = source.program.host;
  llvm::Type* pointer = llvm::PointerType::get(modules.main.getContext(), 0);
  llvm::Function* function =
      declare(unit.has_long_host ? modules.quick : modules.main, source.name, {pointer});
  Routine routine(function, unit);
  routine.start(function->getArg(0));

  InstructionBuilder& ir = routine.ir;
  Value* table = ir.CreateLoad(
      pointer, ir.CreateConstGEP1_64(ir.getInt8Ty(), routine.frame, offsetof(CallFrame, buffers)));
  std::vector<Value*> buffers;
  for (std::size_t i = 0; i < host.parameters().size(); ++i)
    buffers.push_back(ir.CreateLoad(pointer, ir.CreateConstGEP1_64(pointer, table, i)));
  Emitter(host, source.name, routine, unit).emit_block(entry_block, buffers);
  routine.finish();
}

void emit_kernel(const ProgramSource& source, std::size_t number, const Modules& modules) {
  const Unit unit{source};
  const Function& kernel = source.program.kernels[number];
  const std::string name = unit.name_of_kernel(number);
  kernel.walk(entry_block, [&](Id, const Instr& instr) {
    if (has_closure(instr)) emit_closure(kernel, name, instr, unit, modules.main);
  });
  if (unit.is_inlined(kernel)) return;
  llvm::Function* function =
      declare_block(has_own_loop(kernel) ? modules.main : modules.quick, name, kernel, entry_block);
  Routine routine(function, unit);
  routine.start(function->getArg(0));
  Emitter(kernel, name, routine, unit).emit_block(entry_block, arguments_after_first(*function));
  routine.finish();
}

}  // namespace cotan::detail
