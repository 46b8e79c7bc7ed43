find_package(Ceres QUIET)
if(NOT Ceres_FOUND)
  message(NOTICE "Skipped: examples/ceres needs Ceres Solver, from the package libceres-dev")
  return()
endif()

add_executable(example_ceres main.cpp)
target_link_libraries(example_ceres PRIVATE cotan::cotan Ceres::ceres)
target_compile_options(example_ceres PRIVATE ${COTAN_WARNINGS})
