# Passes when COMPILER refuses SOURCE with a message that matches its first line, `// error: REGEX`.
cmake_minimum_required(VERSION 3.22)

file(READ ${SOURCE} text)
if(NOT text MATCHES "^// error: ([^\n]+)")
  message(FATAL_ERROR "The first line of ${SOURCE} must be `// error: REGEX`")
endif()
set(expected "${CMAKE_MATCH_1}")

set(ENV{LC_ALL} C) # plain quotes, in English
execute_process(
  COMMAND ${COMPILER} -std=c++20 -fsyntax-only -Werror=unused-result -I${INCLUDE_DIR} ${SOURCE}
  RESULT_VARIABLE status ERROR_VARIABLE diagnostics)

if(status EQUAL 0)
  message(FATAL_ERROR "${SOURCE} compiled, but must not")
elseif(NOT diagnostics MATCHES "${expected}")
  message(NOTICE "${diagnostics}")
  message(FATAL_ERROR "${SOURCE} failed to compile, but not with: ${expected}")
endif()
