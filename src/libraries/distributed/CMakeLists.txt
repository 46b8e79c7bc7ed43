# A library of its own, so that the core never links MPI.
find_package(fmt QUIET)
find_package(Threads QUIET)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cotan_distributed SHARED ${sources})
add_library(cotan::distributed ALIAS cotan_distributed)
cotan_set_library_options(cotan_distributed)
cotan_optimise_lightly(cotan_distributed)
set_target_properties(cotan_distributed PROPERTIES EXPORT_NAME distributed INSTALL_RPATH $ORIGIN)
target_link_libraries(cotan_distributed
  PUBLIC cotan::cotan PRIVATE MPI::MPI_CXX fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
