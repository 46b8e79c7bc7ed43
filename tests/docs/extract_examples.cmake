# Writes the ```cpp blocks of PAGES to OUTPUT as one translation unit, each in its own namespace.
# A block is either statements, or a whole program whose last function is `int main()`.
cmake_minimum_required(VERSION 3.22)

function(count_lines text result)
  string(REGEX REPLACE "[^\n]" "" newlines "${text}")
  string(LENGTH "${newlines}" count)
  set(${result} ${count} PARENT_SCOPE)
endfunction()

set(includes "#include \"docs/example.hpp\"\n#include <cotan/cotan.hpp>\n#include <iostream>\n")
set(definitions "")
set(table "")
set(number 0)

foreach(page IN LISTS PAGES)
  file(READ ${page} text)
  set(rest "\n${text}")
  set(line 0)
  while(rest MATCHES "\n *```cpp *\n")
    set(fence "${CMAKE_MATCH_0}")
    string(FIND "${rest}" "${fence}" start)
    string(LENGTH "${fence}" length)
    math(EXPR start "${start} + ${length}")
    string(SUBSTRING "${rest}" 0 ${start} before)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} code)
    count_lines("${before}" skipped)
    math(EXPR line "${line} + ${skipped}")
    math(EXPR number "${number} + 1")

    # Headers cannot be included inside a namespace.
    string(REGEX MATCHALL "#include *<[^>]+>" directives "${code}")
    foreach(directive IN LISTS directives)
      string(APPEND includes "${directive}\n")
      string(REPLACE "${directive}" "" code "${code}")
    endforeach()

    set(code "#line ${line} \"${page}\"\n${code}")
    if(code MATCHES "int main\\(")
      # Only the real main may leave out its return.
      string(REGEX REPLACE "}([^}]*)$" "return 0; }\\1" code "${code}")
    else()
      set(code "namespace ct = cotan;\nusing ct::Array;\nint main() {\n${code}return 0;\n}\n")
    endif()
    string(APPEND definitions "\nnamespace example_${number} {\n${code}}\n")
    string(APPEND table "    {\"${page}:${line}\", example_${number}::main},\n")
  endwhile()
endforeach()

file(WRITE ${OUTPUT} "${includes}${definitions}\nconst std::vector<Example> examples{\n${table}};\n")
