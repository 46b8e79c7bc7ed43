// The host function is rebuilt with each run of device instructions as a kernel. A value or a
// variable that outlives its run gets a place in the workspace.
#include "compile/gpu/one_thread.hpp"
#include "compile/gpu/schedule.hpp"
#include "compile/gpu/sides.hpp"

#include <algorithm>
#include <unordered_map>

namespace cotan::detail {
namespace {

using namespace loops;

// Calls `f(id, instr)` for an instruction and everything inside it.
template <class F>
void walk_item(const Function& function, Id item, const F& f) {
  f(item, function[item]);
  if (function[item].has_body()) function.walk(function[item].body, f);
}

// Each kernel computes these for itself, so that it sees which memory they are part of.
bool is_address(const Instr& instr) { return instr.is_pure() && instr.type.is_buffer(); }

// What the old host function's values have become.
struct Whereabouts {
  explicit Whereabouts(const Program& program, const GpuTarget& target)
      : sides(choose_sides(program, target)), uses(program.host), places(program.host) {
    program.host.walk(entry_block, [&](Id id, const Instr& instr) {
      // A later run may compute an address again, so its operands count as used there too.
      const bool may_repeat = is_address(instr) && sides[id] == Side::device;
      program.host.for_each_use(instr, [&](Id use) { uses[use] += may_repeat ? 2 : 1; });
    });
  }

  Sides sides;
  ValueTable<int> uses;
  ValueTable<Value> places;  // in the workspace, for those on the device that outlive their run
};

// Makes a kernel of one run.
class RunWriter final : public OneThread {
 public:
  using HostValue = FunctionRef<Value(Id)>;

  RunWriter(const Function& host, Outlined& kernel, Whereabouts& whereabouts, HostValue host_value)
      : OneThread(host, kernel), where_(whereabouts), host_value_(host_value) {}

  void write(std::span<const Id> run) {
    survey(run);
    const Instr& first = from[run[0]];
    if (where_.sides[run[0]] != Side::lanes) {
      capture_all();
      for (const Id id : run) rewrite(id);
      return save(run);
    }
    outlined.lanes = *from.extent_of(first);
    to.loop(LoopKind::parallel, outlined.lanes, [&](Value lane) {
      mapped(from.counter_of(first)) = outlined.lane = lane;
      capture_all();
      for (const Id id : from[first.body].instrs)
        if (from[id].op != Op::leave) rewrite(id);
    });
  }

 private:
  struct Use {
    int count = 0;
    bool is_defined = false, is_written = false;
  };

  void survey(std::span<const Id> run) {
    for (const Id item : run)
      walk_item(from, item, [&](Id id, const Instr& instr) {
        from.for_each_use(instr, [&](Id use) {
          if (uses_[use].count++ == 0 && !uses_[use].is_defined) captures_.push_back(use);
        });
        if (instr.writes()) uses_[instr.operands[0]].is_written = true;
        uses_[id].is_defined = true;
        if (instr.has_body())
          for (const Id argument : from[instr.body].arguments) uses_[argument].is_defined = true;
      });
  }

  void capture_all() {
    for (const Id id : captures_) capture(id);
  }

  void capture(Id id) {
    const Instr& instr = from[id];
    if (mapped(id).exists()) return;
    if (where_.sides[id] == Side::device && !is_address(instr)) {
      const Value place = outlined.pass(where_.places[id]);
      if (instr.op != Op::allocate) {
        mapped(id) = to.load({place});
        return;
      }
      // A variable is worked on in registers.
      to.copy(mapped(id) = to.allocate(instr.type.dtype, instr.size()), place, instr.size());
    } else if (instr.op == Op::constant || instr.op == Op::size || instr.op == Op::failed ||
               is_address(instr)) {
      from.for_each_use(instr, [&](Id use) { capture(use); });
      rewrite(id);
    } else {
      mapped(id) = outlined.pass(host_value_(id));
    }
  }

  void save(std::span<const Id> run) {
    for (const Id id : run) {
      const Instr& instr = from[id];
      if (uses_[id].count == where_.uses[id] || is_address(instr)) continue;
      where_.places[id] = outlined.host.allocate(
          instr.type.dtype, instr.op == Op::allocate ? instr.size() : Dim(1), Space::workspace);
      save(id);
    }
    for (const Id id : captures_)
      if (from[id].allocates(Space::local) && uses_[id].is_written) save(id);
  }

  void save(Id id) {
    if (from[id].op != Op::allocate)
      to.store({outlined.pass(where_.places[id])}, mapped(id));
    else if (uses_[id].is_written)
      to.copy(outlined.pass(where_.places[id]), mapped(id), from[id].size());
  }

  Whereabouts& where_;
  HostValue host_value_;
  std::unordered_map<Id, Use> uses_;
  std::vector<Id> captures_;  // in the order of their first uses
};

// Makes a kernel load some of its scalar parameters.
class ScalarLoader final : public Rewriter {
 public:
  using Rewriter::Rewriter;

  Function write(std::span<const Value> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Id id = from.parameters()[i];
      const Type type = from[id].type;
      mapped(id) = type.is_buffer() == arguments[i].type().is_buffer()
                       ? to.parameter(type, from[id].size())
                       : to.load({to.parameter({type.dtype, Form::read_only_buffer}, 1)});
    }
    inline_block(entry_block);
    return to.finish();
  }
};

class Offloader final : public Rewriter {
 public:
  Offloader(const Program& program, const GpuTarget& target)
      : Rewriter(program.host), program_(program), where_(program, target) {
    const auto has_checks = [](const Function& function) { return !function.checks.empty(); };
    can_fail_ = has_checks(program.host) || std::ranges::any_of(program.kernels, has_checks);
  }

  Function write() {
    copy_parameters();
    write_block(entry_block, {});
    return to.finish();
  }

  std::vector<Function> kernels;

 private:
  void write_block(BlockId block, std::span<const Value> arguments) {
    inline_block(block, arguments);
    end_run();
  }

  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (where_.sides[id] != Side::host) {
      const bool is_lanes = where_.sides[id] == Side::lanes;
      // A kernel with tapes may have to run again, and a slice of a tape cannot be restored.
      if (is_lanes || (where_.sides.host_reaches_into_tapes && instr.has_body() &&
                       from.has(Op::call, instr.body)))
        end_run();

      run_.push_back(id);
      if (is_lanes) end_run();
      return;
    }
    const bool is_scalar_work = instr.is_pure() || instr.is_access() || instr.op == Op::allocate ||
                                instr.op == Op::failed || instr.op == Op::check;
    if (!is_scalar_work) end_run();
    if (instr.op == Op::launch) return launch(instr);

    from.for_each_use(instr, [&](Id use) { host_value(use); });
    if (instr.op == Op::loop)
      to.loop(instr.loop_kind(), mapped(instr.operands[0]), mapped(instr.operands[1]), instr.step(),
              [&](Value counter) { write_block(instr.body, {&counter, 1}); });
    else if (instr.op == Op::branch)
      to.branch(mapped(instr.operands[0]), [&] { write_block(instr.body, {}); });
    else
      copy(id);
  }

  // Reads the value back, if the host does not have it.
  Value host_value(Id id) {
    if (where_.sides[id] == Side::host || to.in_scope(mapped(id))) return mapped(id);
    if (!where_.places[id].exists()) end_run();
    return mapped(id) = to.load({where_.places[id]});
  }

  void launch(const Instr& instr) {
    Values arguments;
    for (const Id id : instr.operands)
      arguments.push_back(to.in_scope(mapped(id)) ? mapped(id) : where_.places[id]);
    kernels.push_back(ScalarLoader(program_.kernels[instr.immediate]).write(arguments));
    to.launch(kernels.size() - 1, arguments);
  }

  void end_run() {
    if (run_.empty()) return;
    const std::vector<Id> run = std::exchange(run_, {});
    Outlined outlined{program_.kernels, to, can_fail_};
    const auto known = [&](Id id) { return mapped(id); };
    RunWriter(from, outlined, where_, known).write(run);
    Function kernel = outlined.body.finish();
    if (!kernel.contains(entry_block, [](const Instr& instr) {
          return instr.writes() || instr.op == Op::check;
        }))
      return;
    kernels.push_back(std::move(kernel));
    to.launch(kernels.size() - 1, outlined.arguments);
  }

  const Program& program_;
  Whereabouts where_;
  bool can_fail_;
  std::vector<Id> run_;
};

}  // namespace

void offload_host_work(Program& program, const GpuTarget& target) {
  Offloader offloader(program, target);
  program.host = offloader.write();
  program.kernels = std::move(offloader.kernels);
}

}  // namespace cotan::detail
