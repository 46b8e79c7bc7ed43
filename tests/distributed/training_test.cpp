#include "distributed/ranks.hpp"

#include <cotan/io.hpp>
#include <cotan/nn.hpp>

#include <csignal>
#include <fstream>

namespace cotan::test {
namespace {

namespace fs = std::filesystem;

using Training = Ranks;

struct Net {
  Array first, second, scale;
  nn::Frozen<Array> offset;
};
template <class State>
struct Progress {
  Net net;
  State state;
};

Net new_net() {
  return {wave({3, 7}, 0, f64), wave({7, 2}, 1, f64), scalar(0.5, f64),
          nn::Frozen<Array>(wave({2}, 2, f64))};
}

// Three examples, so that the shares are uneven, and one of four ranks has none.
Array examples() { return wave({3, 3}, 3, f64); }

Array net_loss(const Net& net, const Array& x) {
  return mean(
      square(net.scale * matmul(tanh(matmul(x, net.first)), net.second) - net.offset.get()));
}

const optim::AdamW adamw{.rate = 0.05};

Progress<optim::State> trained_alone(int steps) {
  Progress<optim::State> now{new_net(), adamw.init(new_net())};
  for (int i = 0; i < steps; ++i)
    std::tie(now.net, now.state) =
        adamw.step(now.net, grad(net_loss)(now.net, examples()), now.state);
  return now;
}

struct Trainer {
  dist::Communicator ranks;
  dist::ShardedOptimizer<optim::AdamW> optimizer{ranks, adamw};
  Progress<dist::ShardedState> now{new_net(), optimizer.init(new_net())};

  void train(int steps) {
    const auto step = jit([&](const Progress<dist::ShardedState>& before, const Array& x) {
      const Net slopes =
          ranks.average(grad(net_loss)(before.net, x), {.weight = x.shape(0), .bucket_bytes = 64});
      const auto [net, state] = optimizer.step(before.net, slopes, before.state);
      return Progress<dist::ShardedState>{net, state};
    });
    for (int i = 0; i < steps; ++i) now = step(now, ranks.own_rows(examples()));
  }
};

template <class Tree>
void expect_close_trees(const Tree& actual, const Tree& expected) {
  const Arrays a = tree_leaves(actual), b = tree_leaves(expected);
  for (std::size_t i = 0; i < b.size(); ++i) EXPECT_CLOSE(a.at(i), b[i]) << "leaf " << i;
}

TEST_F(Training, WithUnevenSharesAndShardedMomentsEqualsOneProcess) {
  Trainer trainer{world};
  trainer.train(5);
  expect_close_trees(trainer.now.net, trained_alone(5).net);
  EXPECT_EQ(trainer.now.state.first_moments.at("first").local.shape(),
            (Shape{3, world.share_of(7).size()}));
  EXPECT_FALSE(trainer.now.state.first_moments.contains("offset"));
}

TEST_F(Training, ABucketLeavesBeforeTheRestOfTheBackwardPass) {
  if (size == 1) GTEST_SKIP() << "one rank sends nothing";
  const auto step = [&](const Arrays& weights) {
    const auto loss = [](const Arrays& layers) {
      Array x = ones({32, 32});
      for (const Array& layer : layers) x = tanh(matmul(x, layer));
      return sum(x);
    };
    return world.average(grad(loss)(weights), {.bucket_bytes = 1});
  };
  const auto program = program_of(step, Arrays(3, wave({32, 32})));
  std::string order;
  program.host.walk(detail::loops::entry_block, [&](auto, const detail::loops::Instr& instr) {
    if (instr.op == detail::loops::Op::call) order += '|';
    if (instr.op == detail::loops::Op::launch && !program.kernels[instr.immediate].products.empty())
      order += 'p';
  });
  EXPECT_EQ(order, "pppp|pp|pp|");
}

TEST_F(Training, ACheckpointLoadsOnAnyNumberOfRanks) {
  const fs::path folder = fresh_folder("any");
  EXPECT_FALSE(dist::has_checkpoint(world, folder));
  Trainer before{world};
  dist::save(world, folder, before.now);
  before.train(2);
  dist::save(world, folder, before.now);
  EXPECT_TRUE(dist::has_checkpoint(world, folder));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1 + size);

  Trainer after{world.split(rank == 0 ? 0 : 1)};
  dist::load_into(after.ranks, folder, after.now);
  after.train(2);
  expect_close_trees(after.now.net, trained_alone(4).net);

  Progress<optim::State> whole = trained_alone(0);
  dist::load_into(world, folder, whole);
  expect_close_trees(whole, trained_alone(2));

  if (rank == 0) io::save(folder / "plain.safetensors", trained_alone(3));
  world.barrier();
  dist::load_into(world, folder / "plain.safetensors", before.now);
  before.train(1);
  expect_close_trees(before.now.net, trained_alone(4).net);
}

// Three ranks wrote it, with the rows of `table` sharded.
TEST_F(Training, VersionOneOfTheCheckpointLoadsAlongAnyAxis) {
  struct Saved {
    dist::Sharded table;
    Array step;
  };
  const Array table = arange(20, f32).reshape({4, 5});
  for (const int axis : {0, 1}) {
    Saved saved{world.shard(zeros({4, 5}), axis), scalar(0, i32)};
    dist::load_into(world, COTAN_SOURCE_DIR "/tests/distributed/checkpoint_v1", saved);
    EXPECT_CLOSE(world.gather(saved.table), table);
    EXPECT_EQ(saved.step.item<int>(), 7);
  }
}

TEST_F(Training, AFailedSaveLeavesTheLastCheckpoint) {
  const fs::path folder = fresh_folder("failed");
  const auto tree = [&](int value) {
    return std::pair{world.shard(full({5}, value)), scalar(value)};
  };
  dist::save(world, folder, tree(1));
  auto broken = tree(2);
  if (rank == size - 1) broken.first.length = 50;
  EXPECT_ERROR(dist::save(world, folder, broken), fmt::format("failed on rank {}", size - 1));
  if (size > 1)
    EXPECT_ERROR(dist::save(world, folder, std::pair{tree(2).first, scalar(rank)}),
                 "saving the unsharded \"1\"");
  // What a job leaves if it is killed before its index is written.
  std::ofstream(folder / fmt::format("part-2-{}.safetensors", rank)) << "half";
  auto loaded = tree(0);
  dist::load_into(world, folder, loaded);
  expect_close_trees(loaded, tree(1));

  auto longer = std::pair{world.shard(zeros({6}, i32)), scalar(0)};
  EXPECT_ERROR(dist::load_into(world, folder, longer), "is i32{6}, but the saved one is i32{5}");
  if (rank == 0) remove(folder / fmt::format("part-1-{}.safetensors", size - 1));
  world.barrier();
  loaded = tree(3);
  EXPECT_ERROR(dist::load_into(world, folder, loaded), "part-1-");
  expect_close_trees(loaded, tree(3));
}

TEST_F(Training, ADamagedIndexIsAnErrorOnRanksWithNoShareToo) {
  const fs::path folder = fresh_folder("damaged"), index = folder / "index.safetensors";
  dist::Sharded one = world.shard(ones({1}));
  dist::save(world, folder, one);
  if (rank == 0) {
    auto metadata = io::Reader(index).metadata();
    metadata["ranks"] = "1000000000000000000";
    io::save(index, io::load_all(index), {.metadata = metadata});
  }
  world.barrier();
  EXPECT_ERROR(dist::load_into(world, folder, one), "is missing");
}

// Each of these is a job of its own, which ctest expects to end in a certain way.
using Job = Ranks;
const fs::path killed_folder = "distributed_scratch/killed";

TEST_F(Job, LosesARank) {
  Trainer trainer{world};
  trainer.train(2);
  dist::save(world, killed_folder, trainer.now);
  if (rank == 1) (void)std::raise(SIGKILL);
  trainer.train(100);
}

TEST_F(Job, Resumes) {
  Trainer trainer{world};
  dist::load_into(world, killed_folder, trainer.now);
  trainer.train(2);
  expect_close_trees(trainer.now.net, trained_alone(4).net);
}

TEST_F(Job, FailsOnOneRank) {
  if (rank == 1) std::exit(3);
  pause();
}

TEST_F(Job, EndsEarlyOnOneRank) {
  if (rank == 1) return;
  EXPECT_ERROR(world.all_reduce(1.0), "rank 1 is at the end of its program");
  EXPECT_ERROR(world.barrier(), "rank 1 has ended");
}

}  // namespace
}  // namespace cotan::test
