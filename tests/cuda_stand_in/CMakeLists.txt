# Stand-ins for the CUDA driver and its libraries, under their real names; control.hpp has the rest.
# A program finds them when COTAN_STAND_IN_DIR is on LD_LIBRARY_PATH, or links to cuda_stand_in.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(COTAN_STAND_IN_DIR ${folder} PARENT_SCOPE)

find_package(Threads REQUIRED)

add_library(cuda_stand_in INTERFACE)
target_include_directories(cuda_stand_in INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)

function(cotan_add_stand_in name version optimisation)
  add_library(stand_in_${name} SHARED ${ARGN})
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${folder})
  # The sanitizers cannot follow a switch of stacks.
  target_compile_options(stand_in_${name} PRIVATE
    ${COTAN_WARNINGS} ${optimisation} -fno-sanitize=all)
  target_link_options(stand_in_${name} PRIVATE LINKER:-z,nodelete)
  target_link_libraries(cuda_stand_in INTERFACE stand_in_${name})
endfunction()

cotan_add_stand_in(cuda 1 -O1 driver.cpp grid.cpp machine.cpp memory.cpp modules.cpp)
target_link_libraries(stand_in_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

cotan_add_stand_in(cublas 13 -O3 cublas.cpp)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cuda ${CMAKE_DL_LIBS})

cotan_add_stand_in(cusolver 12 -O0 cusolver.cpp)
target_link_libraries(stand_in_cusolver PRIVATE stand_in_cuda ${CMAKE_DL_LIBS})

cotan_add_stand_in(nvrtc 13 -O0 nvrtc.cpp)
target_link_libraries(stand_in_nvrtc PRIVATE stand_in_cuda)
target_compile_definitions(stand_in_nvrtc PRIVATE
  STAND_IN_COMPILER="${CMAKE_CXX_COMPILER}" STAND_IN_SHIM="${CMAKE_CURRENT_SOURCE_DIR}/shim.hpp")
