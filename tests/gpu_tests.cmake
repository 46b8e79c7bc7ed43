# The suites that run on a GPU, for a machine without one: on OpenCL through PoCL, and on the
# stand-in for CUDA. PoCL takes a tenth of a second to compile a kernel, so a plain run gives each a
# share of gpu_suites.txt. `ctest -C Thorough` adds all of it on both.
set(cuda_sources ${CMAKE_CURRENT_BINARY_DIR}/cuda_sources)
set(huge_pages GLIBC_TUNABLES=glibc.malloc.hugetlb=1)
set(stand_in LD_LIBRARY_PATH=${COTAN_STAND_IN_DIR})
set(on_cuda ${stand_in} COTAN_TEST_DEVICE=cuda)
# These halve PoCL's time to compile. Thorough runs do without them.
set(quickly POCL_WORK_GROUP_METHOD=loops POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable ${huge_pages})

cotan_add_test(cuda_sources.clear COMMAND ${CMAKE_COMMAND} -E rm -rf ${cuda_sources})
set_tests_properties(cuda_sources.clear PROPERTIES FIXTURES_SETUP cuda_sources)

set(on_opencl_tests)
macro(cotan_add_opencl_test name folder filter)
  cotan_add_test(${name}.opencl COMMAND ${folder}_tests --gtest_filter=${filter}
    ENVIRONMENT COTAN_TEST_DEVICE=opencl COTAN_TEST_CUDA_SOURCES=${cuda_sources} ${quickly})
  set_tests_properties(${name}.opencl PROPERTIES FIXTURES_REQUIRED cuda_sources COST 100)
  list(APPEND on_opencl_tests ${name}.opencl)
endmacro()

cotan_add_opencl_test(gpu gpu -Devices.ChecksAndDraws*:Devices.ATransformMakes*)
cotan_add_opencl_test(ops.values ops Ops/OnGpu.Values/*:Halves/*-*.AreAddedUpInF32/*)
cotan_add_opencl_test(ops.compositions ops Compositions/OnGpu.Values/*)
cotan_add_opencl_test(ops.transforms ops Ops/OnGpu.GradAndVmap/*)
cotan_add_opencl_test(transforms transforms -Programs/*)
cotan_add_opencl_test(compositions transforms Programs/*)
cotan_add_opencl_test(compile compile OnGpu.*:FailedLoops.*)
cotan_add_opencl_test(fuzz fuzz RandomPrograms.Agree*)
cotan_add_opencl_test(nn nn AsInPyTorch.Attention)
if(COTAN_BUILD_EXAMPLES)
  cotan_add_opencl_test(demo demo OnGpu.*)
endif()

foreach(architecture 80 90)
  cotan_add_test(nvrtc.sm_${architecture} COMMAND nvrtc_tests --gtest_filter=*/${architecture}
    ENVIRONMENT COTAN_TEST_CUDA_SOURCES=${cuda_sources} ${huge_pages})
  set_tests_properties(nvrtc.sm_${architecture} PROPERTIES
    DEPENDS "${on_opencl_tests}" SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]" COST 90)
endforeach()

target_link_libraries(stand_in_tests PRIVATE cuda_stand_in)
cotan_add_test(stand_in COMMAND stand_in_tests ENVIRONMENT ${stand_in})
cotan_add_test(gpu.stand_in COMMAND gpu_tests ENVIRONMENT ${on_cuda})
cotan_add_test(ops.eager.stand_in COMMAND ops_tests --gtest_filter=Ops/OnGpu.Eager* ENVIRONMENT ${on_cuda})
cotan_add_test(io.stand_in COMMAND io_tests --gtest_filter=OnDevice.*:Samples.*:*DefaultDevice* ENVIRONMENT ${on_cuda})
cotan_add_test(extension.stand_in COMMAND extension_tests ENVIRONMENT ${on_cuda})
cotan_add_test(linalg.stand_in COMMAND linalg_tests --gtest_filter=Large/* ENVIRONMENT ${on_cuda})
cotan_add_test(edge_cases.stand_in COMMAND edge_cases_tests --gtest_filter=Indices.*:Keys.*:Threads.* ENVIRONMENT ${on_cuda})
if(COTAN_BUILD_BENCHMARKS)
  cotan_add_test(gpu_limits.stand_in COMMAND gpu_limits --mib 1 ENVIRONMENT ${stand_in})
endif()

file(STRINGS gpu_suites.txt suites REGEX "^[^#]")
foreach(suite IN LISTS suites)
  separate_arguments(suite)
  list(GET suite 0 folder)
  list(GET suite 1 filter)
  if(NOT TARGET ${folder}_tests)
    continue()
  endif()
  foreach(device opencl cuda)
    set(name ${folder}.thorough.${device})
    add_test(NAME ${name} COMMAND ${folder}_tests --gtest_filter=${filter} CONFIGURATIONS Thorough)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 7200 ENVIRONMENT
      "COTAN_VERIFY=1;COTAN_TEST_THOROUGH=1;COTAN_TEST_DEVICE=${device};${stand_in}")
  endforeach()
endforeach()
