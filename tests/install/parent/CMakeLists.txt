# A project with strict flags of its own, which fetches cotan and checks that nothing of it leaks.
cmake_minimum_required(VERSION 3.22)
project(parent LANGUAGES CXX)
enable_testing()
add_compile_options(-Wall -Wextra -Wconversion -Wsign-conversion -Werror)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

macro(note_settings result)
  get_directory_property(compiling COMPILE_OPTIONS)
  get_directory_property(linking LINK_OPTIONS)
  set(${result} "${compiling}|${linking}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_FLAGS}|${CMAKE_CXX_FLAGS_RELEASE}|\
${CMAKE_CXX_STANDARD}|${CMAKE_CXX_COMPILER_LAUNCHER}|${CMAKE_MODULE_PATH}|${BUILD_TESTING}|${CPACK_GENERATOR}")
endmacro()

note_settings(before)
include(FetchContent)
FetchContent_Declare(cotan GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(cotan)
note_settings(after)

get_target_property(imposed cotan::cotan INTERFACE_COMPILE_OPTIONS)
get_directory_property(folders DIRECTORY ${cotan_SOURCE_DIR} SUBDIRECTORIES)
list(FILTER folders EXCLUDE REGEX "/src(/libraries/distributed)?$")
if(NOT before STREQUAL after OR imposed OR folders)
  message(FATAL_ERROR "Before: ${before}\nAfter: ${after}\nOptions: ${imposed}\nFolders: ${folders}")
endif()

add_executable(consumer ../consumer/main.cpp)
target_link_libraries(consumer PRIVATE cotan::cotan)
