# Every dependency is private to the shared libraries, so their targets are the whole package.
include(${CMAKE_CURRENT_LIST_DIR}/cotan-core.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/cotan-distributed.cmake OPTIONAL)

foreach(cotan_component IN LISTS cotan_FIND_COMPONENTS)
  if(TARGET cotan::${cotan_component})
    set(cotan_${cotan_component}_FOUND TRUE)
  elseif(cotan_FIND_REQUIRED_${cotan_component})
    set(cotan_FOUND FALSE)
    set(cotan_NOT_FOUND_MESSAGE "This cotan has no component ${cotan_component}. For distributed, \
install libcotan-distributed-dev, or build cotan with libopenmpi-dev installed.")
  endif()
endforeach()
