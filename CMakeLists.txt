cmake_minimum_required(VERSION 3.22)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug, RelWithDebInfo or MinSizeRel")
  # The hot loops are generated at run time, so -O3 would only lengthen the build.
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags for Release builds")
endif()

project(cotan VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Array computing with composable program transforms for C++20")

option(COTAN_USE_LLVM "Compile to machine code with LLVM; when OFF, interpret" ON)
option(COTAN_WARNINGS_AS_ERRORS "Stop the build at a compiler warning" OFF)
option(COTAN_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(COTAN_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Dependencies)
include(Warnings)
if(PROJECT_IS_TOP_LEVEL)
  include(FastBuild)
endif()

add_subdirectory(src)
include(Install)

if(COTAN_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(COTAN_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
