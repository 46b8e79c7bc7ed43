#include "export/programs.hpp"

namespace cotan::test {
namespace {

Array is_small(const Array& y) { return sum(y * y) < 30; }
Array grown(const Array& y) { return 1.3 * y + 0.1 * sin(y); }

}  // namespace

Arrays with_control_flow(const Arrays& in) {
  const auto bounded = [](const Array& x) {
    const auto step = [](const Array& carry, const Array& item) {
      const Array next =
          cond(item > 0, [&] { return carry * item; }, [&] { return carry + cos(item); });
      return std::pair{next, next * item};
    };
    const auto [last, all] = scan(step, x(0), x, {.reverse = true});
    const Array mixed = fori_loop(
        1, 5, [](const Array& i, const Array& y) { return y.at(i).add(tanh(y(i - 1))); }, all);
    return last + sum(grown(mixed));
  };
  const auto [value, slope] = value_and_grad(bounded)(in[0]);
  const auto lane = [](const Array& x) {
    return while_loop(is_small, grown, x + 2, {.max_steps = 4});
  };
  return {value, slope, vmap(lane)(in[0])};
}

Arrays with_tapes(const Arrays& in) {
  const auto nested = [](const Array& x) {
    const auto step = [](const Array& y) { return y + 0.2 * while_loop(is_small, grown, y); };
    return sum(while_loop(is_small, step, x));
  };
  const auto steepness = [&](const Array& x) { return sum(square(grad(nested)(x))); };
  return {grad(nested)(in[0]), grad(steepness)(in[0])};
}

Arrays network_inputs() { return {wave({2, 3, 6, 6}), wave({4, 3, 3, 3}, 1), wave({36, 70}, 2)}; }

Arrays network_gradient(const Arrays& in) {
  const Array captured = wave({70}, 3);
  return gradients(
      [&](const Arrays& p) {
        const Array features = max_pool(relu(conv(p[0], p[1], {.padding = 1})), 2).reshape({2, 36});
        return sum(log_softmax(matmul(features, p[2])) * captured);
      },
      in);
}

void expect_as_eager(const Mode& mode, const Function& f, const Arrays& inputs) {
  const Arrays expected = eager_interpreted.run(f, inputs), results = mode.run(f, inputs);
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    EXPECT_TRUE(matches(to_host(results[i]), to_host(expected[i]), {1e-4, 1e-10, 1}))
        << "result " << i;
}

}  // namespace cotan::test
