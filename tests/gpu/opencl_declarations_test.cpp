// Holds every declaration in backends/gpu/opencl/api.hpp against Khronos's headers.
#include "backends/gpu/opencl/api.hpp"

#include <gtest/gtest.h>

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

namespace cotan::detail::khronos {
namespace {

// A type of ours, with Khronos's handles put in the place of ours.
template <class T>
struct Translate : std::type_identity<T> {};
template <class T>
using Theirs = typename Translate<T>::type;
template <class T>
struct Translate<T*> : std::type_identity<Theirs<T>*> {};
template <class T>
struct Translate<const T> : std::type_identity<const Theirs<T>> {};
template <class Result, class... Parameters>
struct Translate<Result(Parameters...)>
    : std::type_identity<Theirs<Result>(Theirs<Parameters>...)> {};

#define TRANSLATE(ours, theirs) \
  template <>                   \
  struct Translate<ours> : std::type_identity<theirs> {};
COTAN_OPENCL_HANDLES(TRANSLATE)

#define CHECK_CONSTANT(ours, theirs, value) EXPECT_EQ(ours, Count{theirs}) << #theirs;
#define CHECK_SIGNATURE(name, ...) \
  EXPECT_TRUE((std::is_same_v<Theirs<__VA_ARGS__>, decltype(::name)>)) << #name;

TEST(OpenClHeaders, MatchOurDeclarations) {
  COTAN_OPENCL_CONSTANTS(CHECK_CONSTANT);
  COTAN_OPENCL_FUNCTIONS(CHECK_SIGNATURE);
}

}  // namespace
}  // namespace cotan::detail::khronos

#else

TEST(OpenClHeaders, MatchOurDeclarations) { GTEST_SKIP() << "opencl-c-headers is not installed"; }

#endif
