// Holds every declaration in backends/gpu/cuda/api.hpp against NVIDIA's headers and libraries.
#include "backends/gpu/cuda/api.hpp"
#include "backends/gpu/cuda/toolkit.hpp"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cusolverDn.h>)

#include <cublas_v2.h>
#include <cuda.h>
#include <cusolverDn.h>
#include <nvrtc.h>

#include <type_traits>

namespace cotan::detail::nvidia {
namespace {

// A type of ours, with NVIDIA's handles and enums put in the place of ours.
template <class T>
struct Translate : std::type_identity<T> {};
template <class T>
using Theirs = typename Translate<T>::type;
template <class T>
struct Translate<T*> : std::type_identity<Theirs<T>*> {};
template <class Result, class... Parameters>
struct Translate<Result(Parameters...)>
    : std::type_identity<Theirs<Result>(Theirs<Parameters>...)> {};

#define TRANSLATE(ours, theirs) \
  template <>                   \
  struct Translate<ours> : std::type_identity<theirs> {};
COTAN_CUDA_HANDLES(TRANSLATE)
COTAN_CUDA_ENUMS(TRANSLATE)

#define ALL_FUNCTIONS(X)         \
  COTAN_CUDA_DRIVER_FUNCTIONS(X) \
  COTAN_NVRTC_FUNCTIONS(X) COTAN_CUBLAS_FUNCTIONS(X) COTAN_CUSOLVER_FUNCTIONS(X)

TEST(CudaHeaders, HandlesArePointers){
#define CHECK_HANDLE(ours, theirs) EXPECT_TRUE(std::is_pointer_v<theirs>) << #theirs;
    COTAN_CUDA_HANDLES(CHECK_HANDLE)}

TEST(CudaHeaders, EnumsHaveTheirSize){
#define CHECK_ENUM(ours, theirs)                  \
  EXPECT_TRUE(std::is_enum_v<theirs>) << #theirs; \
  EXPECT_EQ(sizeof(ours), sizeof(theirs)) << #theirs;
    COTAN_CUDA_ENUMS(CHECK_ENUM)}

TEST(CudaHeaders, ConstantsHaveTheirValuesAndTypes){
// Flags are plain numbers to us, and enums or macros to NVIDIA.
#define CHECK_CONSTANT(Type, ours, theirs, value)                                           \
  EXPECT_EQ(static_cast<long>(ours), static_cast<long>(theirs)) << #theirs;                 \
  EXPECT_TRUE((std::is_integral_v<Type> || std::is_same_v<Theirs<Type>, decltype(theirs)>)) \
      << #theirs;
    COTAN_CUDA_CONSTANTS(CHECK_CONSTANT)}

TEST(CudaHeaders, FunctionsHaveTheirSignatures){
#define CHECK_SIGNATURE(name, symbol, ...) \
  EXPECT_TRUE((std::is_same_v<Theirs<__VA_ARGS__>, decltype(::name)>)) << symbol;
    ALL_FUNCTIONS(CHECK_SIGNATURE)}

// The headers rename many functions to a later version, and the old symbol has other parameters.
TEST(CudaHeaders, SymbolsAreThoseThatTheHeadersChoose) {
#define QUOTE(text) #text
#define CHECK_SYMBOL(name, symbol, ...) EXPECT_STREQ(symbol, QUOTE(name));
  ALL_FUNCTIONS(CHECK_SYMBOL)
}

// Making an Api looks up each of its symbols.
template <class Api>
void expect_symbols_in(const SharedLibrary& library) {
  if (!library.is_loaded()) GTEST_SKIP() << library.description();
  EXPECT_NO_THROW(Api{library});
}

constexpr Platform platform{CUDA_VERSION / 1000, 80};

TEST(CudaLibraries, TheDriverExportsOurSymbols) {
  expect_symbols_in<DriverApi>(SharedLibrary(places_of("stubs/libcuda.so")));
}

TEST(CudaLibraries, NvrtcExportsOurSymbols) {
  expect_symbols_in<NvrtcApi>(find_in_toolkit("nvrtc", platform));
}

TEST(CudaLibraries, CublasExportsOurSymbols) {
  expect_symbols_in<BlasApi>(find_in_toolkit("cublas", platform));
}

TEST(CudaLibraries, CusolverExportsOurSymbols) {
  expect_symbols_in<SolverApi>(find_in_toolkit("cusolver", platform));
}

}  // namespace
}  // namespace cotan::detail::nvidia

#else

TEST(CudaHeaders, MatchOurDeclarations) { GTEST_SKIP() << "The CUDA toolkit's headers are absent"; }

#endif
