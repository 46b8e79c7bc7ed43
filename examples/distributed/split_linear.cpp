// A perceptron whose hidden layer is split across the ranks: each holds some columns of the first
// matrix, the matching rows of the second, and their moments. A forward pass takes one sum.
// Given a folder, it resumes from the checkpoint there, on any number of ranks.
#include <cotan/cotan.hpp>
#include <cotan/distributed.hpp>

#include <iostream>

namespace {

namespace ct = cotan;
namespace dist = cotan::distributed;
using ct::Array;

constexpr int inputs = 8, hidden = 50, steps = 200;

struct Perceptron {
  dist::Sharded first, second;
};
struct Training {
  Perceptron model;
  dist::ShardedState state;
};

// Each hidden unit has its own key, so no rank makes a whole matrix, and any number make the same.
Array units(ct::Key key, dist::Share share, int width) {
  const auto unit = [&](Array i) {
    return ct::random::normal(ct::random::fold_in(key, i), {width});
  };
  return 0.2 * ct::vmap(unit)(ct::arange(share.begin, share.end));
}

}  // namespace

int main(int argc, char** argv) try {
  const dist::Communicator world = dist::world();
  const auto [for_data, for_first, for_second] = ct::random::split<3>(ct::random::key(0));
  const Array x = ct::random::normal(for_data, {256, inputs});
  const Array y = ct::sin(x(ct::all, 0)) * x(ct::all, 1);

  const auto loss = [&](const Perceptron& model) {
    const Array own = ct::relu(ct::matmul(world.shared(x), model.first.local));
    return ct::mean(ct::square(world.total(ct::matmul(own, model.second.local))(ct::all, 0) - y));
  };
  const dist::ShardedOptimizer adam(world, ct::optim::Adam{.rate = 0.02});
  const auto step = ct::jit([&](const Training& now) {
    const auto [model, state] = adam.step(now.model, ct::grad(loss)(now.model), now.state);
    return Training{model, state};
  });

  const dist::Share share = world.share_of(hidden);
  const Perceptron start{{units(for_first, share, inputs).T(), 1, hidden},
                         {units(for_second, share, 1), 0, hidden}};
  Training training{start, adam.init(start)};
  if (argc > 1 && dist::has_checkpoint(world, argv[1])) dist::load_into(world, argv[1], training);
  for (int done = training.state.step.item<int>(); done < steps;) {
    training = step(std::move(training));
    if (++done % 50 == 0 && argc > 1) dist::save(world, argv[1], training);
  }

  const Array whole = ct::matmul(ct::relu(ct::matmul(x, world.gather(training.model.first))),
                                 world.gather(training.model.second));
  const auto error = ct::mean(ct::square(whole(ct::all, 0) - y)).item<double>();
  if (world.rank() == 0) std::cout << "mean square error " << error << '\n';
  return error < 0.02 ? 0 : 1;
} catch (const ct::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
