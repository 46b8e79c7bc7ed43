find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(stb QUIET IMPORTED_TARGET stb)
endif()
if(NOT stb_FOUND)
  message(NOTICE "Skipped: examples/resnet needs stb_image, from the package libstb-dev")
  return()
endif()
add_compile_options(${COTAN_WARNINGS} -O0)

# All but main, so that the tests and the benchmark can link it.
add_library(resnet_parts STATIC image.cpp model.cpp)
target_include_directories(resnet_parts INTERFACE ..)
target_link_libraries(resnet_parts PUBLIC cotan::cotan PRIVATE PkgConfig::stb)

add_executable(resnet main.cpp)
target_link_libraries(resnet PRIVATE resnet_parts)
