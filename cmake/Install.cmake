# Installs the libraries, their headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cotan)
function(cotan_install_library target component)
  install(TARGETS ${target} EXPORT cotan-${component} COMPONENT ${component})
  install(EXPORT cotan-${component} NAMESPACE cotan:: DESTINATION ${package_dir} COMPONENT ${component})
endfunction()

cotan_install_library(cotan core)
if(TARGET cotan_distributed)
  cotan_install_library(cotan_distributed distributed)
endif()
install(DIRECTORY include/cotan TYPE INCLUDE COMPONENT core)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/cotan COMPONENT core)

write_basic_package_version_file(cotanConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/cotanConfig.cmake ${PROJECT_BINARY_DIR}/cotanConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT core)

# Paths are relative to the file itself, so that the prefix may move.
file(RELATIVE_PATH pc_to_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cotan.pc.in cotan.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cotan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT core)
