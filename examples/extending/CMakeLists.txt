# Each file is a program that uses only the public headers, and checks itself.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(extending_${name} ${program})
  target_link_libraries(extending_${name} PRIVATE cotan::cotan)
  target_compile_options(extending_${name} PRIVATE ${COTAN_WARNINGS} -O0)
endforeach()
