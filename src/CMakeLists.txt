cotan_require(fmt libfmt-dev 9)
cotan_require(nlohmann_json nlohmann-json3-dev 3.8)
cotan_require(ZLIB zlib1g-dev 1.2.9)
cotan_require_libzip()
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE llvm_sources CONFIGURE_DEPENDS backends/llvm/*.cpp)
if(COTAN_USE_LLVM)
  cotan_require_llvm()
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/backends/no_llvm.cpp)
  include_directories(SYSTEM ${COTAN_LLVM_INCLUDE_DIR})
else()
  list(REMOVE_ITEM sources ${llvm_sources})
endif()

list(FILTER sources EXCLUDE REGEX "/src/libraries/distributed/")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "/tiles/avx")
endif()

file(GLOB_RECURSE cold_sources backends/source/*.cpp compile/gpu/*.cpp compile/linalg/*.cpp export/*.cpp
  libraries/nn/*.cpp libraries/prob/distributions/*.cpp libraries/solvers/*.cpp
  ops/composed/*.cpp ops/linalg/*.cpp ops/special/*.cpp)
list(REMOVE_ITEM sources ${cold_sources})
add_library(cotan_cold OBJECT ${cold_sources})
add_library(cotan SHARED ${sources} $<TARGET_OBJECTS:cotan_cold>)
add_library(cotan::cotan ALIAS cotan)

foreach(target cotan cotan_cold)
  cotan_set_library_options(${target})
  target_link_libraries(${target} PRIVATE fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB Threads::Threads)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <atomic> <cmath> <functional> <map> <memory> <mutex> <optional> <span> <string>
    <unordered_map> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
endforeach()
cotan_optimise_lightly(cotan_cold)
target_link_libraries(cotan PRIVATE ${CMAKE_DL_LIBS} ${COTAN_LLVM_LIBRARY})

target_compile_features(cotan PUBLIC cxx_std_20)
if(NOT PROJECT_IS_TOP_LEVEL)
  set(beyond_warnings SYSTEM)
endif()
target_include_directories(cotan ${beyond_warnings} INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# These see the public Graph, whose name the others use for detail::Graph.
set_source_files_properties(ops/buffers.cpp ops/expect.cpp ops/user_primitive.cpp
  PROPERTIES UNITY_GROUP public_graph)

# A product's innermost loops are built for each instruction set, and chosen at run time.
foreach(kind "baseline" "avx2;-mavx2;-mfma" "avx512;-mavx512f;-mavx512dq;-mavx512vl;-mfma")
  list(POP_FRONT kind name)
  set_source_files_properties(backends/cpu/tiles/${name}.cpp PROPERTIES
    COMPILE_OPTIONS "-O2;-ffp-contract=fast;${kind}"
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
endforeach()

# libzip is loaded at the first .npz file, as linking it would slow the start of every program.
target_include_directories(cotan SYSTEM PRIVATE ${COTAN_LIBZIP_INCLUDE_DIR})
set_source_files_properties(libraries/io/libzip.cpp
  PROPERTIES COMPILE_DEFINITIONS COTAN_LIBZIP_RUNTIME="${COTAN_LIBZIP_RUNTIME}")
set_target_properties(cotan PROPERTIES COTAN_LOADS ${COTAN_LIBZIP_RUNTIME})
