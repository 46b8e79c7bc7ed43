# Debian's cross compiler, with the libraries that `./dev test-aarch64` has put in COTAN_SYSROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_SYSROOT $ENV{COTAN_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72 -L ${CMAKE_SYSROOT})

set(COTAN_LLVM_INCLUDE_DIR ${CMAKE_SYSROOT}/usr/lib/llvm-19/include)
set(COTAN_LLVM_LIBRARY ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/libLLVM.so.19.1)
