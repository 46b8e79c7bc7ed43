#include "distributed/ranks.hpp"

#include <cotan/detail/effects.hpp>
#include "libraries/distributed/group.hpp"

#include <cotan/distributed/mpi.hpp>

#include <thread>

namespace cotan::test {
namespace {

using Collectives = Ranks;
using Unary = std::function<Array(Array)>;

struct Collective {
  const char* name;
  Unary on_a_rank;
  Unary on_all;  // the same in one process, with the ranks along a first axis
};

// Each rank's array is {size, 2 * size}.
std::vector<Collective> collectives(const dist::Communicator& world) {
  const int n = world.size();
  const auto to_all = [n](const Array& x) { return stack(std::vector(n, x)); };
  return {
      {"all_reduce", [=](Array x) { return world.all_reduce(x); },
       [=](Array x) { return to_all(sum(x, 0)); }},
      {"mean", [=](Array x) { return world.all_reduce(x, dist::Reduction::mean); },
       [=](Array x) { return to_all(mean(x, 0)); }},
      {"max", [=](Array x) { return world.all_reduce(x, dist::Reduction::max); },
       [=](Array x) { return to_all(amax(x, 0)); }},
      {"all_gather", [=](Array x) { return world.all_gather(x, {.axis = -1}); },
       [=](Array x) { return to_all(moveaxis(x, 0, -1)); }},
      {"tiled all_gather", [=](Array x) { return world.all_gather(x, {.axis = 1, .tiled = true}); },
       [=](Array x) { return to_all(concatenate(unstack(x), 1)); }},
      {"reduce_scatter", [=](Array x) { return world.reduce_scatter(x); },
       [](Array x) { return sum(x, 0); }},
      {"tiled reduce_scatter",
       [=](Array x) { return world.reduce_scatter(x, {.axis = 1, .tiled = true}); },
       [=](Array x) { return stack(split(sum(x, 0), n, 1)); }},
      {"broadcast", [=](Array x) { return world.broadcast(x, n - 1); },
       [=](Array x) { return to_all(x(-1)); }},
      {"all_to_all", [=](Array x) { return world.all_to_all(x); },
       [](Array x) { return swapaxes(x, 0, 1); }},
      {"tiled all_to_all",
       [=](Array x) { return world.all_to_all(x, {.split_axis = 1, .tiled = true}); },
       [=](Array x) { return stack(split(concatenate(unstack(x)), n, 1)); }},
      {"shift", [=](Array x) { return world.shift(x, -5); },
       [](Array x) { return roll(x, -5, 0); }},
      {"average",
       [=](Array x) {
         const auto [a, b] =
             world.average(std::pair{x, 2 * x}, {.weight = world.rank() + 1, .bucket_bytes = 1});
         return a + b;
       },
       [=](Array x) {
         return to_all(3 * sum(x * arange(1, n + 1).reshape({n, 1, 1}), 0) / (n * (n + 1) / 2));
       }}};
}

TEST_F(Collectives, EqualOneProcessUnderEveryTransform) {
  const Array x = wave({size, size, 2 * size}, 0, f64), v = wave(x.shape(), 1, f64);
  for (const auto& [name, own, whole] : collectives(world)) {
    SCOPED_TRACE(name);
    const auto all_forms = [](const Unary& f, const Array& at, const Array& along) {
      const auto loss = [&](Array a) { return sum(sin(f(a * a))); };
      const auto looped = [&](Array a) {
        return fori_loop(
            0, 2, [&](Array i, Array t) { return t + checkpoint(loss)(a + i); }, scalar(0, f64));
      };
      const Array lanes = vmap(f)(stack({at, along}));
      return Arrays{f(at), lanes(1), grad(loss)(at), jvp(grad(loss), at, along).second,
                    grad(looped)(at)};
    };
    const detail::OptionsScope scope({detail::EngineChoice::interpreter});
    const auto mine = [&, f = own](Array at, Array along) { return all_forms(f, at, along); };
    const Arrays expected = all_forms(whole, x, v);
    for (const Arrays& actual : {mine(x(rank), v(rank)), jit(mine)(x(rank), v(rank))})
      for (std::size_t i = 0; i < expected.size(); ++i)
        EXPECT_CLOSE(actual[i], expected[i](rank)) << "form " << i;
  }
}

TEST_F(Collectives, GoInPiecesWhenLong) {
  const std::size_t usual = std::exchange(dist::impl::largest_piece, 8);
  const Array x = wave({size, size, 2 * size});
  for (const auto& [name, own, whole] : collectives(world))
    EXPECT_CLOSE(jit(own)(x(rank)), whole(x)(rank)) << name;
  dist::impl::largest_piece = usual;
}

TEST_F(Collectives, TakeEveryDtypeAndEmptyArrays) {
  for (const DType dtype : {bool_, i8, u16, i32, u64, f16, bf16, f32}) {
    const Array x = (arange(3 * size) * 41 % 120).reshape({size, 3}).astype(dtype);
    EXPECT_EQ(world.all_reduce(x(rank)).dtype(), sum(x, 0).dtype());
    EXPECT_TRUE(array_equal(world.all_reduce(x(rank)), sum(x, 0))) << to_string(dtype);
    EXPECT_TRUE(array_equal(world.all_gather(x(rank)), x)) << to_string(dtype);
  }
  for (const Collective& collective : collectives(world))
    EXPECT_EQ(collective.on_a_rank(zeros({size, 0})).size(), 0) << collective.name;
  EXPECT_TRUE(isnan(world.all_reduce(rank == size / 2 ? nan : 1.0, dist::Reduction::min)));
}

TEST_F(Collectives, TakeNamedSizes) {
  const auto f = jit([&](Array x) {
                   const auto [a, b] = world.average(std::pair{x, x + 1}, {.bucket_bytes = 0});
                   return world.all_gather(b - a + x, {.tiled = true});
                 }).compile(Spec{f32, {"n"}});
  for (const int n : {3, 20})
    EXPECT_CLOSE(f(full({n}, rank, f32)), repeat(arange(1, size + 1).astype(f32), n));
}

TEST_F(Collectives, AreNeverDropped) {
  const auto unused = jit([&](Array x) { return (void)world.all_reduce(x), x; });
  EXPECT_EQ((rank == 0 ? unused(1.0) : world.all_reduce(1.0)).item<int>(), rank == 0 ? 1 : size);
}

TEST_F(Collectives, SharedValuesHaveTheDerivativesOfOneProcess) {
  const Array x = wave({7, 3}, 0, f64), w = wave({3}, 1, f64);
  const auto part = [](Array weights, Array rows) { return sum(cos(matmul(rows, weights))); };
  const auto alone = [&](Array a) { return square(part(a, x)) + sum(a * a * a); };
  const auto spread = [&](Array a) {
    return square(world.sum_over_ranks([&](Array b) { return part(b, world.own_rows(x)); }, a)) +
           sum(a * a * a);
  };
  EXPECT_CLOSE(grad(spread)(w), grad(alone)(w));
  EXPECT_CLOSE(jit(hessian(spread))(w), hessian(alone)(w));

  const auto round_trip = [&](Array a) {
    dist::Sharded share = world.shard(a, -1);
    share.local = sin(share.local);
    return sum(world.gather(share) * x);
  };
  EXPECT_CLOSE(jit(grad(round_trip))(x), cos(x) * x);
}

TEST_F(Collectives, ARankThatReadsNoParameterStillGetsTheGradient) {
  const auto spread = [&](Array a) {
    const auto part = [&](Array b) { return rank == 0 ? sum(sin(b)) : scalar(0, f64); };
    return world.sum_over_ranks(part, a);
  };
  const Array w = wave({2, 3}, 0, f64);
  EXPECT_CLOSE(grad(spread)(w), cos(w));
  EXPECT_CLOSE(grad(jit(spread))(w), cos(w));
  EXPECT_CLOSE(jit(vmap(grad(spread)))(w), cos(w));
}

TEST_F(Collectives, WorkOnPartsAndOnTheUsersOwnCommunicator) {
  const int evens = (size + 1) / 2;
  EXPECT_EQ(world.split(rank % 2).all_reduce(1).item<int>(), rank % 2 == 0 ? evens : size - evens);
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  const dist::Communicator ranks = dist::from_mpi(reversed);
  MPI_Comm_free(&reversed);
  EXPECT_EQ(ranks.broadcast(rank).item<int>(), size - 1);
  EXPECT_ERROR(dist::from_mpi(MPI_COMM_NULL), "intracommunicator");
}

TEST_F(Collectives, RefuseBadArguments) {
  EXPECT_ERROR(world.broadcast(1.0, size), "has no rank");
  EXPECT_ERROR(world.reduce_scatter(zeros({size + 1})), "needs that number as the size of axis 0");
  EXPECT_ERROR(world.all_gather(1.0, {.tiled = true}), "has no axis 0 for f32{}");
  EXPECT_ERROR(world.gather({zeros({9}), 0, 2}), "is not the share of rank");
  EXPECT_ERROR(world.average(ones({2}), {.weight = ones({2})}), "a scalar");
  EXPECT_ERROR(world.split(rank - 1), "split failed on rank 0: a color must be at least 0");
}

TEST_F(Collectives, ADisagreementNamesBothSidesOnEveryRank) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  const bool is_last = rank == size - 1;
  const std::string other = fmt::format("and rank {} is at ", size - 1);
  const auto summed = jit([&](Array x) { return world.all_reduce(x); });
  EXPECT_ERROR(summed(zeros({is_last ? 4 : 3})),
               "rank 0 is at all_reduce of f32{3}, " + other + "all_reduce of f32{4}");
  EXPECT_ERROR(summed(zeros({3}, is_last ? i32 : f32)), other + "all_reduce of i32{3}");
  EXPECT_ERROR(is_last ? world.shift(1.0) : world.all_gather(1.0), other + "shift by 1 of f32{}");
  EXPECT_ERROR(world.broadcast(1.0, is_last ? 1 : 0), other + "broadcast from 1");
  EXPECT_ERROR(world.require_same(array({1.0, is_last ? -2.0 : 2.0})), "with digest");
  const auto averaged = jit([&](Arrays x) { return world.average(x, {.bucket_bytes = 1}); });
  EXPECT_ERROR(averaged(Arrays{ones({2}), ones({2}), ones({is_last ? 5 : 2})}),
               other + "average of f32{5}");
  EXPECT_CLOSE(averaged(Arrays(3, ones({2})))[2], ones({2}));
}

TEST_F(Collectives, CallsThatSendTheSameBytesStillDisagree) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  using enum dist::Reduction;
  const bool is_last = rank == size - 1;
  EXPECT_ERROR(world.all_reduce(zeros({3}, is_last ? f16 : f32)), "f32{3} widened from f16");
  EXPECT_ERROR(world.all_reduce(1.0, is_last ? mean : sum), "for a mean");
  EXPECT_ERROR(world.all_reduce(1.0, is_last ? min : max), "for a minimum");
  EXPECT_ERROR(world.gather(world.shard(zeros({2 * size - (is_last ? 1 : 0)}))), "for a length");
  const auto averaged = jit([&](Arrays x) { return world.average(x, {.bucket_bytes = 1}); });
  EXPECT_ERROR(averaged(Arrays(is_last ? 3 : 2, ones({2}))), "with more to come");
}

TEST_F(Collectives, ABackwardPassNeverPairsWithAForwardOne) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  const auto only_on_root = [&](Array w) {
    return sum(world.broadcast(rank == 0 ? w : ones({2})));
  };
  EXPECT_ERROR(world.all_reduce(grad(only_on_root)(ones({2}))), "choose by rank with where");

  // A pipeline, whose first rank has the weights and whose second has the loss.
  const auto chosen = [&](Array w) {
    return where(rank == 1, sum(square(world.shift(where(rank == 0, 3 * w, 0)))), 0);
  };
  EXPECT_CLOSE(grad(chosen)(ones({2})), full({2}, rank == 0 ? 18.0 : 0.0));
  EXPECT_CLOSE(jit(grad(chosen))(ones({2})), full({2}, rank == 0 ? 18.0 : 0.0));
}

TEST_F(Collectives, ARankThatDropsAResultStillGetsItsGradient) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  const auto pipeline = [&](Array w) {
    const Array received = world.shift(3 * w);
    return rank == 1 ? sum(square(received)) : 0 * sum(w);
  };
  const Array expected = full({2}, rank == 0 ? 18.0 : 0.0);
  EXPECT_CLOSE(grad(pipeline)(ones({2})), expected);
  EXPECT_CLOSE(jit(grad(pipeline))(ones({2})), expected);
}

TEST_F(Collectives, ACheckpointRepeatsNoneThatOnlyACheckReads) {
  const auto reporting = [&](Array w) {
    const Array seen = world.all_reduce(stop_gradient(w));
    if (rank == 0) debug::check(all(seen > 0), "{}", seen);
    return sum(sin(w));
  };
  EXPECT_CLOSE(jit(grad(checkpoint(reporting)))(ones({2})), cos(ones({2})));
}

TEST_F(Collectives, AreCountedWhenACachedFunctionHoldsThem) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  const auto total = jit([&](Array x) { return world.all_reduce(x); });
  for (int call = 0; call < 2; ++call) {
    const std::uint64_t before = detail::Effects::count();
    (void)make_graph([&](Array x) { return total(x); }, ones({2}));
    EXPECT_GT(detail::Effects::count(), before);
  }
}

TEST_F(Collectives, DifferentSharesAreNeverMixed) {
  if (size == 1) GTEST_SKIP() << "it takes two";
  const std::pair tree{ones({2}), world.shard(ones({size}))};
  EXPECT_ERROR(world.average(tree), "would mix the different shares");
  EXPECT_ERROR(world.shared(tree), "would mix the different shares");
  EXPECT_CLOSE(world.split(rank).average(tree).second.local, ones({1}));
}

TEST_F(Collectives, RanksShareTheCoresAndHaveTheirOwnStreams) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  EXPECT_LE(num_threads(), std::max(1, CPU_COUNT(&allowed) / size));
  EXPECT_EQ(world.local_rank(), rank);
  const Array draws = world.all_gather(random::uniform(world.own_key(random::key(1)), {}));
  EXPECT_EQ(sum(draws(all, none) == draws).item<int>(), size);
}

using Huge = Ranks;
constexpr std::int64_t huge_count = (std::int64_t{1} << 31) + 5;

// In place, below the ops, as two arrays of f32 on each of two ranks would take 32 GiB.
TEST_F(Huge, SumsReachEveryElement) {
  std::vector<float> values(huge_count, 1);
  values.back() = 5;
  dist::impl::Access::group(world).link.sum(values.data(), values.data(), 4 * huge_count, f32);
  EXPECT_EQ(std::ranges::count(values, size), huge_count - 1);
  EXPECT_EQ(values.back(), 5 * size);
}

TEST_F(Huge, ArraysPassWhole) {
  const auto pattern = [](int of) { return ((arange(huge_count, i64) + of) % 251).astype(u8); };
  const auto holds = [&](auto f) { return jit(f)().template item<bool>(); };
  EXPECT_TRUE(holds([&] { return all(world.broadcast(pattern(rank)) == pattern(0)); }));
  EXPECT_TRUE(
      holds([&] { return all(world.shift(pattern(rank)) == pattern((rank + size - 1) % size)); }));
  EXPECT_TRUE(holds([&] { return all(world.all_gather(pattern(rank))(-1) == pattern(size - 1)); }));
}

}  // namespace
}  // namespace cotan::test
