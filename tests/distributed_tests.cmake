# distributed_tests under the launcher. With `ctest -C Thorough`, on arrays of over 2^31 elements too.
target_link_libraries(distributed_tests PRIVATE cotan::distributed MPI::MPI_CXX)
set_target_properties(distributed_tests PROPERTIES ENABLE_EXPORTS ON)

set(any_host OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1)

function(cotan_add_mpi_test name ranks program)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "PRINTS" "ENVIRONMENT")
  cotan_add_test(distributed.${name} ENVIRONMENT ${any_host} ${arg_ENVIRONMENT} COMMAND
    ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}> ${arg_UNPARSED_ARGUMENTS})
  set_tests_properties(distributed.${name} PROPERTIES TIMEOUT 200 PROCESSORS 2)
  if(arg_PRINTS)
    set_tests_properties(distributed.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${arg_PRINTS})
  endif()
endfunction()

set(usual --gtest_filter=-Job.*:Huge.*:OnDevices.*)
cotan_add_test(distributed.no_launcher COMMAND distributed_tests --gtest_filter=Training.With*)
foreach(ranks 1 2 3 4)
  cotan_add_mpi_test(${ranks} ${ranks} distributed_tests ${usual})
endforeach()
cotan_add_mpi_test(stand_in 2 distributed_tests --gtest_filter=OnDevices.* ENVIRONMENT ${stand_in})

cotan_add_mpi_test(killed 3 distributed_tests --gtest_filter=Job.LosesARank PRINTS "rank 1 .*signal 9")
cotan_add_mpi_test(resumed 2 distributed_tests --gtest_filter=Job.Resumes)
set_tests_properties(distributed.killed PROPERTIES FIXTURES_SETUP killed_job)
set_tests_properties(distributed.resumed PROPERTIES FIXTURES_REQUIRED killed_job)
cotan_add_mpi_test(failed 2 distributed_tests --gtest_filter=Job.FailsOnOneRank
  PRINTS "rank 1 ended with status 3")
cotan_add_mpi_test(ended 3 distributed_tests --gtest_filter=Job.EndsEarlyOnOneRank)

if(COTAN_BUILD_EXAMPLES)
  cotan_add_mpi_test(split_linear 3 split_linear)
  if(COTAN_USE_LLVM)
    cotan_add_script_test(distributed.demo scripts/same_training.cmake "ALONE=$<TARGET_FILE:fashion_mnist>"
      "ON_RANKS=$<TARGET_FILE:fashion_mnist_on_ranks>" LAUNCHER=${MPIEXEC_EXECUTABLE})
    set_tests_properties(distributed.demo PROPERTIES ENVIRONMENT "${any_host}" PROCESSORS 2
      SKIP_REGULAR_EXPRESSION "dataset-fashion-mnist")
  endif()
endif()

add_test(NAME distributed.huge CONFIGURATIONS Thorough COMMAND ${MPIEXEC_EXECUTABLE}
  ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:distributed_tests> --gtest_filter=Huge.*)
set_tests_properties(distributed.huge PROPERTIES ENVIRONMENT "${any_host}" RUN_SERIAL ON)
