# Installs the library, its headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cotan)
install(TARGETS cotan EXPORT cotan)
if(TARGET cotan_distributed)
  install(TARGETS cotan_distributed EXPORT cotan)
endif()
install(DIRECTORY include/cotan TYPE INCLUDE)

# Every dependency is private to the shared libraries, so the exported targets are the whole package.
install(EXPORT cotan NAMESPACE cotan:: FILE cotanConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(cotanConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cotanConfigVersion.cmake DESTINATION ${package_dir})

# Paths are relative to the file itself, so that `cmake --install --prefix` may choose any place.
file(RELATIVE_PATH pc_to_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cotan.pc.in cotan.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cotan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
