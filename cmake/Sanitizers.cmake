# Instrumented builds, for clang. With `address`, the library also counts the lines that run, and its
# parsers guide libFuzzer, so that one slow build serves all three.
set(COTAN_SANITIZER "" CACHE STRING "address, which includes undefined behaviour, or thread")

if(COTAN_SANITIZER STREQUAL "address")
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize=vptr,function"
    " -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
  set(profile -fprofile-instr-generate=${PROJECT_BINARY_DIR}/profiles/%m.profraw)
  set(COTAN_INSTRUMENTS ${profile} -fcoverage-mapping -fsanitize=fuzzer-no-link
    -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/parsers/guiding_sources.txt)
  set(COTAN_INSTRUMENT_LINK ${profile})
elseif(COTAN_SANITIZER STREQUAL "thread")
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=thread")
elseif(COTAN_SANITIZER)
  message(FATAL_ERROR "COTAN_SANITIZER is ${COTAN_SANITIZER}; it must be address or thread")
endif()
