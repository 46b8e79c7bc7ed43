cotan_require(nlohmann_json nlohmann-json3-dev 3.8)

add_executable(gradbench
  main.cpp ba.cpp det.cpp gmm.cpp hello.cpp ht.cpp kmeans.cpp llsq.cpp lse.cpp lstm.cpp ode.cpp
  particle.cpp saddle.cpp)
target_link_libraries(gradbench PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# All that is timed runs in the library, so optimising would only slow the build.
target_compile_options(gradbench PRIVATE -O0)
set_target_properties(gradbench PROPERTIES UNITY_BUILD ${COTAN_JOIN_SOURCES} UNITY_BUILD_BATCH_SIZE 0)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  # Testing is enabled after this folder is read, so the test is added at the end.
  function(add_gradbench_test)
    cotan_require(Python3 python3 3.10)
    cotan_add_test(gradbench COMMAND
      Python3::Interpreter -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check.py $<TARGET_FILE:gradbench>)
  endfunction()
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_gradbench_test)
endif()
