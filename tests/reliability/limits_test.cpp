// What is over a limit is refused at once, within a cap on memory and time.
#include "io/scratch.hpp"
#include "reliability/child.hpp"
#include "support/mallocs.hpp"

#include <cotan/export.hpp>

namespace cotan::test {
namespace {

class Limits : public InScratchFolder {
 protected:
  // A sanitizer cannot live under a cap.
  static void expect_refused(const std::function<void()>& action, const std::string& reason,
                             Location at = Location::current()) {
    const auto is_refused = [&] {
      if (can_count_mallocs()) cap_memory(std::size_t{200} << 20);
      const std::string message = message_of(action);
      if (message.find(reason) != message.npos) return 0;
      std::cerr << message.substr(0, 300) << '\n';
      return 1;
    };
    EXPECT_EQ(in_child(is_refused, 20), 0) << "at line " << at.line();
  }
};

// Each level calls the one before it, so that none is traced inside another.
Graph nested_calls(int depth, int calls_at_each) {
  std::function<Array(Array)> f = [](Array x) { return x + 1; };
  std::vector<std::function<Array(Array)>> levels;
  levels.reserve(depth);
  for (int level = 0; level < depth; ++level) {
    f = jit([inner = &levels.emplace_back(f), calls_at_each](Array x) {
      for (int call = 0; call < calls_at_each; ++call) x = (*inner)(x);
      return x;
    });
    (void)make_graph([&](Array x) { return f(x); }, Spec{f32});
  }
  return make_graph([&](Array x) { return f(x); }, Spec{f32});
}

TEST_F(Limits, Rank) {
  const Array deepest = ones(std::vector<int>(32, 1));
  EXPECT_EQ(jit([](Array x) { return sum(transpose(x) + x); })(deepest).item<int>(), 2);
  expect_refused([&] { (void)expand_dims(deepest, 0); }, "at most 32 axes");
  expect_refused([&] { (void)vmap([&](Array x) { return x * deepest; })(ones({2})); },
                 "at most 32 axes");
  expect_refused([] { (void)zeros(std::vector<int>(100'000, 1)); }, "at most 32 axes");
}

TEST_F(Limits, NestedTraces) {
  const std::function<Array(Array, int)> nest = [&](Array x, int depth) {
    return depth == 0 ? x + 1
                      : fori_loop(0, 1, [&](Array, Array y) { return nest(y, depth - 1); }, x);
  };
  EXPECT_EQ(jit([&](Array x) { return nest(x, 50); })(scalar(1.0)).item<int>(), 2);
  EXPECT_EQ(jit(grad([&](Array x) { return nest(x * x, 10); }))(scalar(3.0)).item<int>(), 6);
  expect_refused([&] { (void)nest(scalar(1.0), 1'000'000); }, "nested more than 200 deep");
}

TEST_F(Limits, NestedFunctions) {
  const Graph deepest = deserialize(serialize(nested_calls(1000, 1)));
  EXPECT_EQ(Executable(deepest).evaluate(Arrays{scalar(1.0)})[0].item<int>(), 2);
  expect_refused([] { (void)nested_calls(1001, 1); }, "may nest 1000 deep");
}

TEST_F(Limits, GraphSize) {
  expect_refused([] { (void)nested_calls(100, 2); }, "a program may have 33554432 ops");
}

TEST_F(Limits, TermsOfASize) {
  const auto multiplied = [](int count, Dim (*factor)(int)) {
    Dim size = 1;
    for (int i = 0; i < count; ++i) size *= factor(i);
  };
  expect_refused([&] { multiplied(60, [](int i) { return Dim::named(std::to_string(i)) + 1; }); },
                 "1024 terms");
  expect_refused([&] { multiplied(1'000'000, [](int) { return Dim("n"); }); }, "64 names");
}

TEST_F(Limits, EinsumOperands) {
  const auto product_of = [](int count) {
    return einsum(std::string(count - 1, ','), std::vector(count, scalar(1.0)));
  };
  EXPECT_EQ(product_of(256).item<int>(), 1);
  expect_refused([&] { (void)product_of(257); }, "1 to 256 operands");
}

TEST_F(Limits, Threads) {
  expect_refused([] { set_num_threads(1025); }, "from 1 to 1024");
}

TEST_F(Limits, LengthOfText) {
  for (const char* name : {"long.csv", "long.json"}) {
    const fs::path path = file_of("{", name);
    fs::resize_file(path, (std::uintmax_t{1} << 31) + 1);
    expect_refused([&] { (void)io::load_all(path); }, "may have 2147483648");
  }
}

TEST_F(Limits, Headers) {
  const auto refused = [&](const std::string& contents, const char* name, const char* reason) {
    const fs::path path = file_of(contents, name);
    expect_refused([&] { (void)io::load_all(path); }, reason);
  };
  refused(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "a.npy", "the limit is 65535");
  refused(raw<std::uint64_t>({1ULL << 40}) + "{}", "a.safetensors", "the limit is 100000000");
  refused("{\"a\":" + std::string(100'000, '['), "a.json", "more than 32 axes");
  refused("{\"" + std::string(100'000, 'a') + "\":{\"b\":1}}", "a.json", "more than 1024 bytes");
  std::string wide = "a,b" + std::string(100'000, ',');
  for (int row = 0; row < 100'000; ++row) wide += "\n1,2";
  EXPECT_EQ(io::load_all(file_of(wide, "a.csv")).size(), 2);
  const std::string far = "\n1,2" + std::string(100'000, ',') + "3";
  refused(wide + far, "a.csv", "most of them have no name and no data");
  refused(wide.insert(wide.find('\n'), far), "a.csv", "most of them have no name and no data");
}

TEST_F(Limits, DecompressedSize) {
  if (!can_count_mallocs()) GTEST_SKIP() << "it needs a cap on memory";
  const Array part = zeros({24 << 20}, u8);
  io::save(folder / "two.npz", Arrays(2, part), {.compress = true});
  const auto within = [](std::size_t mebibytes, const std::function<void()>& action) {
    return [=] { cap_memory(mebibytes << 20), action(); };
  };
  expect_refused(within(16, [&] { (void)io::load(folder / "two.npz", "0"); }),
                 "bytes once it is read");
  expect_refused(within(40, [&] { (void)io::load_all(folder / "two.npz"); }),
                 "50331648 bytes together");
}

}  // namespace
}  // namespace cotan::test
