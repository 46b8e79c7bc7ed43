# Each file is a program that uses only the public headers, and checks itself.
file(GLOB programs CONFIGURE_DEPENDS extending/*.cpp numerical/*.cpp physics/*.cpp scalar_graph/*.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(example_${name} ${program})
  target_link_libraries(example_${name} PRIVATE cotan::cotan)
  target_compile_options(example_${name} PRIVATE ${COTAN_WARNINGS} -O0)
endforeach()

add_subdirectory(fashion_mnist)
add_subdirectory(gpt2)
add_subdirectory(resnet)
add_subdirectory(text)
add_subdirectory(trajectory)
