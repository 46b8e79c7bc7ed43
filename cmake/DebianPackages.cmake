# `cpack` makes libcotan-dev, and apart from it libcotan-distributed-dev, which needs MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "cotan's maintainers" CACHE STRING "The maintainer that the .deb names")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/src)

# What is loaded at run time leaves no trace for dpkg-shlibdeps.
get_target_property(libzip cotan COTAN_LOADS)
string(REGEX REPLACE "^.*/libzip\\.so\\.?" libzip libzip ${libzip})
set(CPACK_DEBIAN_CORE_PACKAGE_NAME libcotan-dev)
set(CPACK_DEBIAN_CORE_PACKAGE_DEPENDS ${libzip})
set(CPACK_DEBIAN_CORE_PACKAGE_RECOMMENDS libopenblas0-pthread)
set(CPACK_DEBIAN_CORE_PACKAGE_SUGGESTS "libdlpack-dev, libeigen3-dev, ocl-icd-libopencl1")
set(CPACK_DEBIAN_CORE_DESCRIPTION "The shared library and its headers.")

set(CPACK_DEBIAN_DISTRIBUTED_PACKAGE_NAME libcotan-distributed-dev)
set(CPACK_DEBIAN_DISTRIBUTED_PACKAGE_DEPENDS "libcotan-dev (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_DISTRIBUTED_DESCRIPTION "Collectives and training over MPI.")
include(CPack)
