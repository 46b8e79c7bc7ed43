# How cotan's own libraries are compiled and linked, whatever a parent project has chosen for its own.
function(cotan_set_library_options target)
  cotan_join_sources(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE
    "$<IF:$<BOOL:${PROJECT_IS_TOP_LEVEL}>,${COTAN_WARNINGS},-w>"
    # The interpreter is the reference for compiled code, so it must round alike on every host.
    -fno-fast-math -ffp-contract=off
    # Calls inside the library are direct and may be inlined, as they would be in a static one.
    -fno-semantic-interposition
    # Joining two fields into one vector load stalls when they were just stored apart.
    -fno-tree-slp-vectorize
    $<$<CONFIG:>:-O2> ${COTAN_INSTRUMENTS})

  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions LINKER:--version-script=${exports}
      ${COTAN_INSTRUMENT_LINK})
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION}
      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
      LINK_DEPENDS ${exports}
      INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endfunction()

# For code that only records ops or prints text. It builds in little over half the time.
function(cotan_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)
endfunction()
