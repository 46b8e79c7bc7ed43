# A library of its own, so that the core never links MPI.
find_package(fmt QUIET)
find_package(Threads QUIET)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cotan_distributed SHARED ${sources})
add_library(cotan::distributed ALIAS cotan_distributed)
set_target_properties(cotan_distributed PROPERTIES
  EXPORT_NAME distributed
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH $ORIGIN
  INSTALL_RPATH_USE_LINK_PATH ON)
if(COMMAND cotan_join_sources)
  cotan_join_sources(cotan_distributed)
endif()
target_include_directories(cotan_distributed PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cotan_distributed
  PUBLIC cotan::cotan PRIVATE MPI::MPI_CXX fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(cotan_distributed PRIVATE ${COTAN_WARNINGS} -O1)
