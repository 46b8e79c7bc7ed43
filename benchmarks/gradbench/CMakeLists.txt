cotan_require(nlohmann_json nlohmann-json3-dev 3.8)

add_executable(gradbench
  main.cpp ba.cpp det.cpp gmm.cpp hello.cpp ht.cpp kmeans.cpp llsq.cpp lse.cpp lstm.cpp ode.cpp
  particle.cpp saddle.cpp)
target_link_libraries(gradbench PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# All that is timed runs in the library, so optimising would only slow the build.
target_compile_options(gradbench PRIVATE -O0)
set_target_properties(gradbench PROPERTIES UNITY_BUILD ${COTAN_JOIN_SOURCES} UNITY_BUILD_BATCH_SIZE 0)
