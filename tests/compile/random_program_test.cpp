// Every engine must agree on random programs. For a longer run, or to repeat one program:
//   COTAN_TEST_PROGRAMS=5000 COTAN_TEST_SEED=1000 compile_tests --gtest_filter='RandomPrograms.*'
#include "compile/random_program.hpp"

#include "compile/setting.hpp"
#include "graph/array.hpp"

#include <cstring>
#include <map>

namespace cotan::test {
namespace {

using detail::EngineChoice;
using detail::Isa;

// The only handles to new memory. An array that is there twice still is.
Arrays fresh_copies(const Arrays& arrays) {
  std::map<const std::byte*, Array> copies;
  Arrays result;
  for (const Array& x : arrays) {
    const std::byte* data = detail::node_of(x).data;
    if (!copies.contains(data))
      copies[data] = detail::copy_of(data, x.dtype(), x.size(), x.shape(), Location::current());
    result.push_back(copies[data]);
  }
  return result;
}

bool have_same_bytes(const Array& a, const Array& b) {
  return std::memcmp(detail::node_of(a).data, detail::node_of(b).data,
                     a.size() * itemsize(a.dtype())) == 0;
}

void check_jitted(const RandomProgram& program, const detail::EngineOptions& options) {
  const detail::OptionsScope scope(options);
  const auto jitted = jit([&](const Arrays& traced) { return program(traced); });
  Arrays arguments = fresh_copies(program.inputs());
  EXPECT_TRUE(program.agrees_with(jitted(arguments)));
  EXPECT_TRUE(std::ranges::equal(arguments, program.inputs(), have_same_bytes))
      << "an argument was overwritten";
  EXPECT_TRUE(program.agrees_with(jitted(std::move(arguments)))) << "with its arguments moved in";
}

void check(std::uint64_t seed) {
  const RandomProgram program(seed);
  {
    SCOPED_TRACE("jit, interpreted");
    check_jitted(program, {EngineChoice::interpreter});
  }
  {
    SCOPED_TRACE("jit, native");
    check_jitted(program, {EngineChoice::native});
  }
  if (seed % 3 == 0) {
    SCOPED_TRACE("jit, scheduled for AVX-512");
    check_jitted(program, {EngineChoice::native, {Isa::avx512}});
  }
  if (seed % 8 == 1) {
    const detail::OptionsScope scope({EngineChoice::native});
    EXPECT_TRUE(program.agrees_with(program(program.inputs()))) << "eager, native";
  }
}

TEST(RandomPrograms, GiveTheSameResultsOnEveryEngine) {
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0);
  const std::uint64_t count = setting("COTAN_TEST_PROGRAMS", 100);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("COTAN_TEST_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(check(seed));
  }
}

void check_on_gpu(std::uint64_t seed) {
  const DefaultDevice on_cpu(cpu());
  const RandomProgram program(seed);
  const auto agrees = [&](const Arrays& results) {
    return program.agrees_with(device_put(results, cpu()));
  };
  const auto on_gpu = [&](const Arrays& arguments) {
    const DefaultDevice device(test_device());
    return program(arguments);
  };
  const auto jitted = jit(on_gpu);
  Arrays arguments = device_put(program.inputs(), test_device());
  EXPECT_TRUE(agrees(jitted(arguments)));
  if (is_thorough() && seed % 4 == 0) {
    EXPECT_TRUE(agrees(on_gpu(arguments))) << "eager";
  }
  EXPECT_TRUE(agrees(jitted(std::move(arguments)))) << "with its arguments moved in";
}

TEST(OnGpu, RandomProgramsAgreeWithTheCpu) {
  if (!is_on_gpu()) GTEST_SKIP() << "COTAN_TEST_DEVICE names no GPU";
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0);
  for (std::uint64_t seed = first; seed < first + setting("COTAN_TEST_PROGRAMS", 12); ++seed) {
    SCOPED_TRACE("COTAN_TEST_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(check_on_gpu(seed));
  }
}

}  // namespace
}  // namespace cotan::test
