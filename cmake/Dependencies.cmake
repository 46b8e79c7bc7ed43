# find_package, with a failure that names the Debian or Ubuntu package to install.
macro(cotan_require name package)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${name} was not found. Install ${package}, or run ./dev setup.")
  endif()
endmacro()

# Sets COTAN_LLVM_INCLUDE_DIR and COTAN_LLVM_LIBRARY. It asks llvm-config, because LLVM's own CMake
# package accepts only one major version and needs a C compiler and libraries that we do not link.
# A cross build, which cannot run that, sets both itself.
function(cotan_require_llvm)
  if(COTAN_LLVM_INCLUDE_DIR AND COTAN_LLVM_LIBRARY)
    return()
  endif()
  set(oldest 19)
  set(names)
  foreach(major RANGE ${oldest} 40)
    list(APPEND names llvm-config-${major})
  endforeach()
  find_program(COTAN_LLVM_CONFIG NAMES ${names} llvm-config DOC "llvm-config of the LLVM to use")

  foreach(query version includedir libdir)
    execute_process(COMMAND ${COTAN_LLVM_CONFIG} --${query}
      OUTPUT_VARIABLE ${query} OUTPUT_STRIP_TRAILING_WHITESPACE)
  endforeach()
  string(REGEX MATCH "^[0-9]+" major "${version}")
  find_library(library NAMES LLVM-${major} LLVM PATHS ${libdir} NO_DEFAULT_PATH NO_CACHE)

  if(NOT major GREATER_EQUAL oldest OR NOT library OR NOT EXISTS "${includedir}/llvm/IR/Module.h")
    unset(COTAN_LLVM_CONFIG CACHE) # look again once it is installed
    message(FATAL_ERROR
      "LLVM ${oldest} or later was not found. Install llvm-${oldest}-dev or a later llvm-N-dev, or "
      "run ./dev setup. -DCOTAN_LLVM_CONFIG=PATH names the llvm-config of another installation, and "
      "-DCOTAN_USE_LLVM=OFF builds with the interpreter alone.")
  endif()
  # Through a link in LLVM's own folder, it would get an rpath and no place in a .deb's dependencies.
  file(REAL_PATH ${library} library)
  message(STATUS "Using LLVM ${version}: ${library}")
  set(COTAN_LLVM_INCLUDE_DIR ${includedir} PARENT_SCOPE)
  set(COTAN_LLVM_LIBRARY ${library} PARENT_SCOPE)
endfunction()

# Sets COTAN_LIBZIP_INCLUDE_DIR, and COTAN_LIBZIP_RUNTIME to the file that programs load, such as
# /usr/lib/libzip.so.4. libzip's own CMake package fails unless its programs are installed too.
function(cotan_require_libzip)
  find_path(COTAN_LIBZIP_INCLUDE_DIR zip.h)
  find_library(COTAN_LIBZIP_LIBRARY zip)
  file(REAL_PATH "${COTAN_LIBZIP_LIBRARY}" library)
  if(NOT COTAN_LIBZIP_INCLUDE_DIR OR NOT library MATCHES "^.*/libzip\\.so(\\.[0-9]+)?")
    message(FATAL_ERROR "libzip was not found. Install libzip-dev, or run ./dev setup.")
  endif()
  set(COTAN_LIBZIP_RUNTIME ${CMAKE_MATCH_0} PARENT_SCOPE)
endfunction()
