# Tests are found by where they are, so adding one needs no change here:
#   NAME/*_test.cpp      one GoogleTest executable for each folder, NAME_tests
#   tour/*.cpp           whole programs that check themselves
#   compile_fail/*.cpp   misuse that must not compile; the first line is `// error: REGEX`
#   ```cpp blocks        in README.md and docs/*.md
cotan_require(GTest libgtest-dev)
cotan_require(rapidcheck librapidcheck-dev)
cotan_require(fmt libfmt-dev 9)
cotan_require(nlohmann_json nlohmann-json3-dev 3.8)
cotan_require(ZLIB zlib1g-dev 1.2.9)
cotan_require(PkgConfig pkg-config)
cotan_require(Python3 python3 3.10)

set(folders_run_at_each_width compile edge_cases ops)
set(widths avx512 avx2 baseline)
set(run_once Compositions/*:*/Exported.*:*.EveryMix*:*OnASmallStack)
set(folders_run_elsewhere distributed gpu nvrtc stand_in)

# Tests spend their time in the library, so optimising them would only slow the build.
add_compile_options(-O0 -ffp-contract=off)

set(timeout 600)
if(COTAN_SANITIZER)
  set(timeout 3600)
elseif(CMAKE_CROSSCOMPILING)
  set(timeout 7200)
  string(APPEND run_once :Fork.*) # qemu-user aborts when a forked child starts a thread
endif()

function(cotan_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;ENVIRONMENT")
  if(COTAN_SANITIZER AND name MATCHES "^distributed|^docs$")
    # Open MPI leaks, from modules that it unloads before they can be named.
    list(APPEND arg_ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "COTAN_VERIFY=1;${arg_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT ${timeout})
endfunction()

function(cotan_add_script_test name script)
  list(TRANSFORM ARGN PREPEND -D OUTPUT_VARIABLE definitions)
  cotan_add_test(${name}
    COMMAND ${CMAKE_COMMAND} ${definitions} -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

# GoogleTest executables share a main, compiler flags and one precompiled header.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
cotan_join_sources(test_support)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# A function under test names its parameters after the arrays that it is called with.
target_compile_options(test_support PUBLIC ${COTAN_WARNINGS} -Wno-shadow)
target_link_libraries(test_support PUBLIC cotan::cotan GTest::gtest rapidcheck fmt::fmt)
target_precompile_headers(test_support PRIVATE <gtest/gtest.h> <fmt/format.h> <cotan/cotan.hpp>)

add_subdirectory(cuda_stand_in)

file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders compile_fail)
if(NOT COTAN_BUILD_EXAMPLES)
  list(REMOVE_ITEM folders demo)
endif()
if(NOT TARGET gpt2_parts OR NOT TARGET resnet_parts OR NOT COTAN_USE_LLVM)
  list(REMOVE_ITEM folders models)
endif()
if(NOT TARGET posterior_models OR NOT COTAN_USE_LLVM)
  list(REMOVE_ITEM folders posteriors)
endif()
if(NOT TARGET cotan::distributed)
  list(REMOVE_ITEM folders distributed)
endif()
find_package(Eigen3 3.4 QUIET NO_MODULE)
find_path(COTAN_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT Eigen3_FOUND OR NOT COTAN_DLPACK_INCLUDE_DIR)
  list(REMOVE_ITEM folders exchange)
endif()
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  cotan_join_sources(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE test_support)
  target_precompile_headers(${folder}_tests REUSE_FROM test_support)
  if(folder IN_LIST folders_run_at_each_width)
    foreach(width IN LISTS widths)
      cotan_add_test(${folder}.${width} COMMAND ${folder}_tests --gtest_filter=-${run_once}
        ENVIRONMENT COTAN_ISA=${width})
    endforeach()
  elseif(NOT folder IN_LIST folders_run_elsewhere)
    cotan_add_test(${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

cotan_add_test(ops.compositions COMMAND ops_tests --gtest_filter=Compositions/*-*/Exported.*)
cotan_add_test(ops.mixes COMMAND ops_tests --gtest_filter=Ops/*.EveryMix*)
cotan_add_test(compile.small_stack COMMAND compile_tests --gtest_filter=*OnASmallStack)
cotan_add_test(linalg.no_lapack COMMAND linalg_tests --gtest_filter=Large/* ENVIRONMENT COTAN_LAPACK=none)

foreach(folder edge_cases fuzz linalg)
  cotan_add_test(${folder}.guarded COMMAND ${folder}_tests --gtest_filter=-Memory.*:*.ReachEvery*:Soak.*
    ENVIRONMENT COTAN_GUARD=1 COTAN_TEST_SEED=1000)
endforeach()

add_executable(fuzz_parser EXCLUDE_FROM_ALL parsers/fuzz_parser.cpp)
target_compile_definitions(fuzz_parser PRIVATE COTAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_parser PRIVATE cotan::cotan ZLIB::ZLIB)
target_link_options(fuzz_parser PRIVATE -fsanitize=fuzzer)

include(gpu_tests.cmake)
if(TARGET distributed_tests)
  include(distributed_tests.cmake)
else()
  cotan_add_test(distributed COMMAND sh -c "echo There is no MPI && exit 77")
endif()

target_link_libraries(io_tests PRIVATE nlohmann_json::nlohmann_json)

if(COTAN_BUILD_EXAMPLES)
  target_link_libraries(demo_tests PRIVATE fashion_mnist_parts)
endif()
if(TARGET posteriors_tests)
  target_link_libraries(posteriors_tests PRIVATE posterior_models)
endif()
if(TARGET models_tests)
  target_link_libraries(models_tests PRIVATE gpt2_parts resnet_parts)
endif()
# The demo itself, on the real data. On the interpreter it would take hours.
if(COTAN_BUILD_EXAMPLES AND COTAN_USE_LLVM)
  cotan_add_test(demo.accuracy COMMAND fashion_mnist)
  set_tests_properties(demo.accuracy PROPERTIES
    PASS_REGULAR_EXPRESSION "test accuracy: (8[7-9]|9[0-9])\\.[0-9]+%\n$"
    SKIP_REGULAR_EXPRESSION "install the package dataset-fashion-mnist"
    RUN_SERIAL ON)
  cotan_add_test(examples.train_on_text COMMAND train_on_text ${PROJECT_SOURCE_DIR}/LICENSE 100)
  set_tests_properties(examples.train_on_text PROPERTIES PASS_REGULAR_EXPRESSION "step 100, loss [0-2]\\.")
endif()

if(COTAN_BUILD_EXAMPLES)
  get_directory_property(examples
    DIRECTORY ${PROJECT_SOURCE_DIR}/examples BUILDSYSTEM_TARGETS)
  foreach(optional example_ceres example_trajectory)
    if(TARGET ${optional})
      list(APPEND examples ${optional})
    endif()
  endforeach()
  foreach(example IN LISTS examples)
    cotan_add_test(examples.${example} COMMAND ${example})
  endforeach()
endif()

file(GLOB programs CONFIGURE_DEPENDS tour/*.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(tour_${name} ${program})
  target_link_libraries(tour_${name} PRIVATE cotan::cotan)
  target_compile_options(tour_${name} PRIVATE ${COTAN_USER_WARNINGS})
  cotan_add_test(tour.${name} COMMAND tour_${name})
endforeach()

file(GLOB misuses CONFIGURE_DEPENDS compile_fail/*.cpp)
foreach(misuse IN LISTS misuses)
  cmake_path(GET misuse STEM name)
  cotan_add_script_test(compile_fail.${name} scripts/must_not_compile.cmake
    COMPILER=${CMAKE_CXX_COMPILER} INCLUDE_DIR=${PROJECT_SOURCE_DIR}/include SOURCE=${misuse})
endforeach()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
if(NOT TARGET cotan::distributed)
  list(FILTER pages EXCLUDE REGEX "/distributed.md$")
endif()
if(NOT TARGET exchange_tests)
  list(FILTER pages EXCLUDE REGEX "/exchange.md$")
endif()
add_custom_command(OUTPUT doc_examples.cpp
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=doc_examples.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/docs/extract_examples.cmake
  DEPENDS ${pages} docs/extract_examples.cmake
  COMMENT "Extracting the examples from the documentation"
  VERBATIM)
add_executable(doc_examples ${CMAKE_CURRENT_BINARY_DIR}/doc_examples.cpp docs/run_examples.cpp)
target_include_directories(doc_examples PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(doc_examples PRIVATE cotan::cotan
  $<TARGET_NAME_IF_EXISTS:cotan::distributed> $<TARGET_NAME_IF_EXISTS:Eigen3::Eigen>)
cotan_add_test(docs COMMAND doc_examples)
cotan_add_test(docs.links COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/check_links.py)
cotan_add_test(docs.api COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/make_api_reference.py --check)
cotan_add_test(docs.api_generator COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/api_reference_test.py
  ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)

cotan_add_test(planted_faults.fit COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/plant_faults.py)
cotan_add_script_test(layering scripts/layering.cmake ROOT=${PROJECT_SOURCE_DIR})

include(outside_tests.cmake)

cotan_add_test(benchmark_results
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/benchmarks/results_test.py
  ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/benchmarks)
if(COTAN_BUILD_BENCHMARKS)
  add_custom_target(tested_benchmarks ALL DEPENDS gradbench gpu_limits)
  cotan_add_test(gradbench COMMAND Python3::Interpreter -B
    ${CMAKE_CURRENT_SOURCE_DIR}/benchmarks/gradbench_test.py $<TARGET_FILE:gradbench>)
endif()
