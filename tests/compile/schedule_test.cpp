// What each pass of the CPU schedule saves, and that it leaves the results alone.
#include "compile/pipeline.hpp"
#include "compile/schedule/interleaving.hpp"
#include "support/inspect.hpp"

namespace cotan::test {
namespace {

namespace loops = detail::loops;

loops::Function scheduled(const Op& op, const Arrays& inputs) {
  loops::Program program = detail::lower_and_fuse(graph_of(as_function(op), inputs), {});
  detail::prepare_for_cpu(program, {detail::Isa::avx2});
  return program.kernels.at(0);
}

// The accesses to the kernel's parameters that stand inside a loop.
std::vector<loops::Instr> accesses_in_loops(const loops::Function& kernel, loops::Op op) {
  std::vector<loops::Instr> accesses;
  for (const loops::Id id : kernel[loops::entry_block].instrs)
    if (kernel[id].has_body())
      kernel.walk(kernel[id].body, [&](loops::Id, const loops::Instr& instr) {
        if (instr.op == op && kernel[instr.operands[0]].op == loops::Op::argument)
          accesses.push_back(instr);
      });
  return accesses;
}

void expect_as_interpreted(const Op& op, const Arrays& inputs) {
  const Array expected = jit_interpreted.run(as_function(op), inputs)[0];
  EXPECT_TRUE(array_equal(jit_native.run(as_function(op), inputs)[0], expected))
      << to_string(inputs[0].shape());
}

// Every order of summation gives these the same total.
Array whole_wave(const Shape& shape, DType dtype = f32) {
  return rint(9 * wave(shape)).astype(dtype);
}

TEST(Schedule, ALargeTransposeReadsMemoryOnlyAlongItsRows) {
  const loops::Function kernel = scheduled(OP(a.T() + b), {wave({512, 64}), wave({64, 512})});
  const std::vector<loops::Instr> loads = accesses_in_loops(kernel, loops::Op::load);
  EXPECT_EQ(loads.size(), 2U);
  for (const loops::Instr& load : loads) {
    EXPECT_TRUE(load.type.is_vector());
    for (const loops::Term& term : kernel.index_of(load).terms)
      EXPECT_TRUE(kernel[term.value].op != loops::Op::lane_index || term.stride == 1);
  }
}

TEST(Schedule, BlockedTransposesAreRightAtTheirEdges) {
  for (const DType dtype : {f32, f64, i8}) {
    expect_as_interpreted(OP(a.T()), {whole_wave({301, 67}, dtype)});
    expect_as_interpreted(OP(a.T() + a), {whole_wave({257, 257}, dtype)});
    expect_as_interpreted(OP(transpose(a, {2, 1, 0})), {whole_wave({70, 5, 33}, dtype)});
    expect_as_interpreted(OP(swapaxes(a, 1, 2)), {whole_wave({3, 300, 40}, dtype)});
  }
  expect_as_interpreted(OP(a.at(slice(1, none)).add(b.T())),
                        {whole_wave({46, 300}), whole_wave({300, 45})});
}

TEST(Schedule, ShortRowsAreSummedInRegisters) {
  EXPECT_TRUE(accesses_in_loops(scheduled(OP(sum(a, 0)), {wave({500, 10})}), loops::Op::accumulate)
                  .empty());
  for (const std::int64_t columns : {5, 10, 17, 32}) {
    expect_as_interpreted(OP(sum(a, 0)), {whole_wave({9001, columns})});
    expect_as_interpreted(OP(amax(a, 1)), {whole_wave({3, 101, columns})});
  }
}

TEST(Schedule, FourRowsShareEachUpdateOfTheirSums) {
  const loops::Function kernel = scheduled(OP(sum(a, 0)), {wave({64, 512})});
  EXPECT_EQ(accesses_in_loops(kernel, loops::Op::load).size(), 4U);
  EXPECT_EQ(accesses_in_loops(kernel, loops::Op::accumulate).size(), 1U);
  for (const DType dtype : {f32, i8}) {
    expect_as_interpreted(OP(sum(a * b, 0)),
                          {whole_wave({67, 1001}, dtype), whole_wave({67, 1}, dtype)});
    expect_as_interpreted(OP(amax(a, 1)), {whole_wave({3, 2003, 10}, dtype)});
  }
}

TEST(Schedule, TheColumnsOfShortRowsAreStoredTogether) {
  const loops::Function kernel = scheduled(OP(a + b), {wave({64, 3}), wave({3})});
  EXPECT_EQ(detail::find_interleaved_stores(kernel).size(), 3U);
  for (const DType dtype : {f32, f64, i8, bool_}) {
    const Arrays parts{whole_wave({131, 2}, dtype), whole_wave({131, 3}, dtype)};
    expect_as_interpreted(OP(concatenate({a, b}, 1)), parts);
    expect_as_interpreted(OP(b.at(all, slice(1, 3)).set(a)), parts);
    expect_as_interpreted(OP(flip(b, 1)), parts);
  }
}

TEST(Schedule, AFewLongRowsGiveManyTasks) {
  std::int64_t tasks = 0;
  const loops::Function kernel = scheduled(OP(exp(a) + b), {wave({3, 1 << 17}), wave({3, 1})});
  kernel.walk(loops::entry_block, [&](loops::Id, const loops::Instr& instr) {
    if (instr.is_loop(loops::LoopKind::threads)) tasks = kernel.extent_of(instr).value();
  });
  EXPECT_GE(tasks, 16);
  expect_as_interpreted(OP(a - amax(a, 1, keepdims) + sum(a, 1, keepdims)),
                        {whole_wave({3, 70'001})});
}

}  // namespace
}  // namespace cotan::test
