#include "compile/budget.hpp"

#include "compile/split.hpp"
#include "compile/work.hpp"

namespace cotan::detail {
namespace {

// In seconds, on a core of about 4 GHz.
constexpr double for_a_function = 2e-3;
constexpr double for_vector_code = 1e-4, for_llvm_scalar = 1.5e-5, for_assembled = 1e-7;

}  // namespace

double expected_compile_seconds(const loops::Program& program, const Target& target) {
  double seconds = for_a_function;
  for (const loops::Function& kernel : program.kernels) {
    seconds += for_a_function;
    kernel.walk(loops::entry_block, [&](loops::Id, const loops::Instr& instr) {
      seconds += weight_of(instr) * for_vector_code;
    });
  }
  const auto all = static_cast<double>(program.host.instrs.size());
  const auto assembled = static_cast<double>(count_assembled(program.host, target));
  return seconds + assembled * for_assembled + (all - assembled) * for_llvm_scalar;
}

}  // namespace cotan::detail
