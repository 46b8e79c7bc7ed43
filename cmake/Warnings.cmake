# What any program that uses cotan must be able to turn on without noise from our headers.
set(COTAN_USER_WARNINGS -Wall -Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND COTAN_USER_WARNINGS -Wno-restrict) # false alarms in std::string's operator+
endif()
if(COTAN_WARNINGS_AS_ERRORS)
  list(APPEND COTAN_USER_WARNINGS -Werror)
endif()

# What the project's own code is held to.
set(COTAN_WARNINGS ${COTAN_USER_WARNINGS} -Wpedantic -Wshadow -Wnon-virtual-dtor
  -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND COTAN_WARNINGS -Wno-deprecated-declarations) # libstdc++ 12's stable_sort sets it off
endif()
