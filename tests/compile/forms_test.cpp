// The printer and the verifier of each intermediate form.
#include "support/inspect.hpp"

#include <algorithm>

namespace cotan::test {
namespace {

namespace loops = detail::loops;

template <class Form>
void expect_rejected(const Form& form, const std::string& fault) {
  try {
    verify(form, "the test");
    ADD_FAILURE() << "it passed, though it should have " << fault;
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "after the test", error.what());
    EXPECT_PRED_FORMAT2(testing::IsSubstring, fault, error.what());
  }
}

const Function row_sums = as_function(OP(sum(a * 2 + b, 1)));
Arrays row_inputs() { return {wave({20, 30}), wave({30})}; }

TEST(Printers, ShowAGraph) {
  EXPECT_EQ(to_string(graph_of(row_sums, row_inputs())),
            R"(graph(%0: f32{20,30}, %1: f32{30}) {
  %2: f32{} = literal 2
  %3: f32{20,30} = multiply %0, %2
  %4: f32{20,30} = add %3, %1
  %5: f32{20} = sum<1> %4
  return %5
}
)");
}

TEST(Printers, ShowLoops) {
  EXPECT_EQ(to_string(program_of(row_sums, row_inputs())),
            R"(kernel0(%0: const f32*[600], %1: const f32*[30], %2: f32*[20]) {
  loop<parallel, step 1> 0, 20 (%3: i64) {
    %4: f32* = allocate<local, 1>
    store %4[0], 0:f32
    loop<parallel, step 1> 0, 30 (%5: i64) {
      %6: f32 = load %0[%3*30 + %5]
      %7: f32 = load %1[%5]
      %8: f32 = multiply_add %6, 2:f32, %7
      accumulate<sum> %4[0], %8
    }
    %9: f32 = load %4[0]
    store %2[%3], %9
  }
}
host(%0: const f32*[600], %1: const f32*[30], %2: f32*[20]) {
  launch<kernel0> %0, %1, %2
}
)");
}

class GraphVerifier : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NO_THROW(verify(graph, "tracing")); }

  detail::Graph graph = graph_of(row_sums, row_inputs());
};

TEST_F(GraphVerifier, RejectsAUseBeforeItsDefinition) {
  std::swap(graph.nodes.back(), graph.nodes.front());
  expect_rejected(graph, "is used before it is defined");
}

TEST_F(GraphVerifier, RejectsAWrongType) {
  graph.specs.back().shape = {30};
  expect_rejected(graph, "has the wrong type");
}

TEST_F(GraphVerifier, RejectsAnUndefinedOutput) {
  graph.nodes.pop_back();
  expect_rejected(graph, "is returned but not defined");
}

class LoopsVerifier : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NO_THROW(verify(program, "lowering")); }

  static loops::Instr& first(loops::Function& function, loops::Op op) {
    return *std::ranges::find(function.instrs, op, &loops::Instr::op);
  }

  loops::Program program = program_of(row_sums, row_inputs());
  loops::Function& kernel = program.kernels.at(0);
};

TEST_F(LoopsVerifier, RejectsAValueOutsideItsLoop) {
  first(kernel, loops::Op::store).operands[1] = first(kernel, loops::Op::accumulate).operands[1];
  expect_rejected(program, "a value out of scope");
}

TEST_F(LoopsVerifier, RejectsMixedTypes) {
  first(kernel, loops::Op::multiply_add).type.dtype = f64;
  expect_rejected(program, "a multiply_add has the wrong types");
}

TEST_F(LoopsVerifier, RejectsAWriteToAReadOnlyBuffer) {
  kernel[kernel.parameters().back()].type.form = loops::Form::read_only_buffer;
  expect_rejected(program, "a store has the wrong types");
}

TEST_F(LoopsVerifier, RejectsALaunchWithTooFewArguments) {
  first(program.host, loops::Op::launch).operands.pop_back();
  expect_rejected(program, "a launch has the wrong types");
}

}  // namespace
}  // namespace cotan::test
