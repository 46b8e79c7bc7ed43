// Long scalar code, which cotan assembles itself, against the interpreter.
#include "compile/pipeline.hpp"
#include "support/inspect.hpp"

#include <algorithm>
#include <random>

namespace cotan::test {
namespace {

// Both engines fuse the same products and call the same libm, so their bits must agree.
const Op scalar_ops[] = {
    OP(a + b),
    OP(a - b),
    OP(a* b),
    OP(a / b),
    OP(a* b + c),
    OP(c - a * b),
    OP(a* a + a),
    OP(0.3 - a),
    OP(-a),
    OP(abs(a)),
    OP(sqrt(abs(a))),
    OP(floor(3 * a)),
    OP(ceil(a)),
    OP(trunc(a)),
    OP(rint(a)),
    OP(minimum(a, b)),
    OP(maximum(a, b)),
    OP(copysign(a, b)),
    OP(where(a < b, c, a)),
    OP(where(a <= b && b != c, 1.5, c)),
    OP(where((a == b) ^ !(c > 0), a, b)),
    OP((a > b || isnan(c)).astype(a.dtype())),
    OP(a.astype(f32).astype(f64).astype(a.dtype())),
    OP(sin(a)),
    OP(sin(a) - cos(a)),
    OP(tanh(a)),
    OP(atan2(a, b)),
};

// Far more values are alive than there are registers.
Arrays random_steps(Arrays values, unsigned seed, int steps) {
  std::mt19937 random(seed);
  for (int i = 0; i < steps; ++i) {
    const auto any = [&] {
      return values[values.size() - 1 - random() % (random() % 2 == 0 ? 3 : values.size())];
    };
    const Array a = any(), b = any(), c = any();
    const Array next = scalar_ops[random() % std::size(scalar_ops)](a, b, c);
    values.push_back(random() % 4 == 0 ? next : where(abs(next) < 9, next, 0.01 * i));
  }
  return values;
}

Arrays special_inputs(DType dtype) {
  Arrays inputs;
  for (const double value : {0.0, -0.0, inf, nan, 1e-40, 0.7, -1.3, 2.5, 0.2})
    inputs.push_back(to_array(number(value, dtype)));
  return inputs;
}

class Assembler : public testing::Test {
 protected:
  void SetUp() override {
    if (!detail::Target().has_assembler()) GTEST_SKIP() << "it needs AVX2";
  }

  static void expect_same_bits(const Function& f, const Arrays& inputs) {
    auto program = detail::lower_and_fuse(graph_of(f, inputs), {});
    detail::prepare_for_cpu(program, {});
    EXPECT_TRUE(std::ranges::any_of(program.kernels, [](auto& each) { return each.spills > 0; }));

    const Arrays expected = jit_interpreted.run(f, inputs), actual = jit_native.run(f, inputs);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(matches(to_host(actual[i]), to_host(expected[i]), {0, 0, 0, true})) << i;
  }
};

TEST_F(Assembler, ComputesRandomPrograms) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    expect_same_bits(
        [seed](const Arrays& in) {
          Arrays values = random_steps(in, seed, 300);
          values.push_back(values.back() > 0);
          return values;
        },
        special_inputs(seed % 2 == 0 ? f64 : f32));
  }
}

// A slope of zero meets an infinite one here, and the zero must win.
TEST_F(Assembler, ComputesTheirGradients) {
  for (unsigned seed = 20; seed < 32; ++seed) {
    SCOPED_TRACE(seed);
    const auto total = [seed](const Arrays& in) {
      Array sum = in[0];
      for (const Array& value : random_steps(in, seed, 60)) sum = sum + value;
      return sum;
    };
    expect_same_bits([&](const Arrays& in) { return gradients(total, in); },
                     special_inputs(seed % 2 == 0 ? f64 : f32));
  }
}

// Each cosine is computed with its sine, long before it is needed.
TEST_F(Assembler, HasRoomForEarlyCosines) {
  const auto total = [](const Arrays& in) {
    Array sum = in[0];
    for (int i = 1; i < 100; ++i) sum = sum + sin(in[0] * i);
    for (int i = 1; i < 100; ++i) sum = sum + cos(in[0] * i);
    return Arrays{sum};
  };
  expect_same_bits(total, {scalar(0.3, f64)});
}

TEST_F(Assembler, ComputesTheBodyOfALoop) {
  const auto step = [](const Array& i, Arrays state) {
    for (int k = 0; k < 700; ++k)
      state[k % 20] = abs(state[(k + 7) % 20] - 0.5 * state[k % 20]) + 1e-3 * i.astype(f64);
    return state;
  };
  Arrays start;
  for (int k = 0; k < 20; ++k) start.push_back(wave({}, k, f64));
  expect_same_bits([&](const Arrays& in) { return fori_loop(0, 5, step, in); }, start);
}

}  // namespace
}  // namespace cotan::test
