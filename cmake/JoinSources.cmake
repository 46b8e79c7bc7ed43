# Most of the time for one file goes to its headers and their templates, so neighbours in a folder
# are compiled together. Their private names must therefore differ.
option(COTAN_JOIN_SOURCES "Compile up to ten sources of a folder as one" ON)

function(cotan_join_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${COTAN_JOIN_SOURCES} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH in_${folder} count)
    list(APPEND in_${folder} ${source})
    math(EXPR part "${count} / 10")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${part})
  endforeach()
endfunction()
