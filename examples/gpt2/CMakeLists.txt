find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(pcre2 QUIET IMPORTED_TARGET libpcre2-8)
endif()
if(NOT pcre2_FOUND)
  message(NOTICE "Skipped: examples/gpt2 needs PCRE2, from the package libpcre2-dev")
  return()
endif()
cotan_require(nlohmann_json nlohmann-json3-dev 3.8)
add_compile_options(${COTAN_WARNINGS} -O0)

# All but main, so that the tests and the benchmark can link it.
add_library(gpt2_parts STATIC files.cpp model.cpp tokenizer.cpp)
target_include_directories(gpt2_parts INTERFACE ..)
target_link_libraries(gpt2_parts
  PUBLIC cotan::cotan PRIVATE nlohmann_json::nlohmann_json PkgConfig::pcre2)

add_executable(gpt2 main.cpp)
target_link_libraries(gpt2 PRIVATE gpt2_parts)
