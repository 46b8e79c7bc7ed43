cotan_require(fmt libfmt-dev 9)
add_compile_options(${COTAN_WARNINGS})
link_libraries(cotan::cotan)

add_library(measuring STATIC main.cpp measure.cpp)
add_library(arm STATIC arm.cpp)
add_executable(workloads workloads.cpp)
add_executable(scalar_workloads scalar_workloads.cpp)
target_link_libraries(scalar_workloads PRIVATE arm)
add_executable(loop_scaling loop_scaling.cpp)
add_executable(graph_scaling graph_scaling.cpp)
foreach(program workloads scalar_workloads loop_scaling graph_scaling)
  target_link_libraries(${program} PRIVATE measuring)
endforeach()
add_executable(scaling scaling.cpp)
add_executable(add_two_arrays add_two_arrays.cpp)
add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE measuring)
add_executable(exported_c exported_c.cpp)
target_link_libraries(exported_c PRIVATE arm measuring fmt::fmt ${CMAKE_DL_LIBS})
add_executable(limits limits.cpp)
target_compile_options(limits PRIVATE -O2 -ffp-contract=fast)

if(TARGET gpt2_parts AND TARGET resnet_parts)
  add_executable(models models.cpp)
  target_link_libraries(models PRIVATE measuring gpt2_parts resnet_parts fmt::fmt)
endif()

if(TARGET posterior_models)
  add_executable(posteriors posteriors.cpp)
  target_link_libraries(posteriors PRIVATE posterior_models fmt::fmt)
endif()

if(TARGET cotan::distributed)
  add_executable(distributed distributed.cpp)
  target_link_libraries(distributed PRIVATE cotan::distributed MPI::MPI_CXX)
  target_compile_options(distributed PRIVATE -O0)
endif()

# Its yardsticks are the driver's own copy and cuBLAS, which only the private headers reach.
add_executable(gpu_limits
  gpu_limits/main.cpp gpu_limits/matrix.cpp gpu_limits/memory_bound.cpp gpu_limits/products.cpp
  gpu_limits/report.cpp)
target_include_directories(gpu_limits PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gpu_limits PRIVATE fmt::fmt)
cotan_join_sources(gpu_limits)

add_subdirectory(gradbench)

# compare.py times this compiler on add_two_arrays.cpp.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compiler.txt ${CMAKE_CXX_COMPILER})
