# An epoch of the demo on three ranks has the loss of one process, to 0.01. Rounding alone moves it
# by about half of that, as it does between two instruction sets.
cmake_minimum_required(VERSION 3.22)

function(loss_of result)
  execute_process(COMMAND ${ARGN} --epochs 1 OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  message(STATUS "${output}")
  if(NOT output MATCHES "loss 0\\.([0-9]+)")
    message(FATAL_ERROR "There is no loss below 1")
  endif()
  set(${result} 1${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()

loss_of(alone ${ALONE})
loss_of(together ${LAUNCHER} -n 3 ${ON_RANKS})
math(EXPR gap "${alone} - ${together}")
if(gap GREATER 100 OR gap LESS -100)
  message(FATAL_ERROR "The losses differ")
endif()
