add_compile_options(${COTAN_WARNINGS})
link_libraries(cotan::cotan)

add_executable(workloads main.cpp measure.cpp workloads.cpp)
add_executable(loop_scaling loop_scaling.cpp measure.cpp)
add_executable(add_two_arrays add_two_arrays.cpp)

# compare.py times this compiler on add_two_arrays.cpp.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compiler.txt ${CMAKE_CXX_COMPILER})
