# cotan in other projects, and its programs and arrays outside it. COTAN_TEST_PYTHON names a Python
# with JAX, NumPy or PyTorch.
set(package_test ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DBUILD_DIR=${PROJECT_BINARY_DIR}
  -DLIBDIR=${CMAKE_INSTALL_LIBDIR} -DGENERATOR=${CMAKE_GENERATOR} -DPKG_CONFIG=${PKG_CONFIG_EXECUTABLE}
  -DCOMPILER=${CMAKE_CXX_COMPILER} -DFLAGS=${CMAKE_CXX_FLAGS} -DUSES_LLVM=${COTAN_USE_LLVM})
set(script -P ${CMAKE_CURRENT_SOURCE_DIR}/install/use_package.cmake)
foreach(route find_package pkg_config deb fetch_content missing_dependency)
  cotan_add_test(package.${route} COMMAND ${package_test} -DROUTE=${route} ${script})
  set_tests_properties(package.${route} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: " RESOURCE_LOCK manifest)
endforeach()
add_test(NAME package.fetch_content.thorough CONFIGURATIONS Thorough
  COMMAND ${package_test} -DROUTE=fetch_content -DBUILDS=ON ${script})

foreach(form SavedProgram C StableHlo)
  set(command ops_tests --gtest_filter=*/Exported.As${form}/*)
  cotan_add_test(ops.exported.${form} COMMAND ${command})
  add_test(NAME ops.exported.${form}.thorough CONFIGURATIONS Thorough COMMAND ${command})
  set_tests_properties(ops.exported.${form}.thorough PROPERTIES ENVIRONMENT COTAN_TEST_THOROUGH=1 TIMEOUT 7200)
endforeach()
set_tests_properties(ops.exported.StableHlo PROPERTIES COST 90 SKIP_REGULAR_EXPRESSION "names no Python with JAX")

if(NOT TARGET exchange_tests)
  cotan_add_test(exchange COMMAND sh -c "echo Install libeigen3-dev and libdlpack-dev && exit 77")
  return()
endif()
target_link_libraries(exchange_tests PRIVATE Eigen3::Eigen)
add_library(dlpack_module MODULE exchange/python/module.cpp)
target_link_libraries(dlpack_module PRIVATE cotan::cotan)
foreach(peer numpy torch)
  cotan_add_test(exchange.${peer} COMMAND sh -c "exec \"\${COTAN_TEST_PYTHON:-python3}\" -B \"$@\"" python
    ${CMAKE_CURRENT_SOURCE_DIR}/exchange/python/dlpack_peers.py $<TARGET_FILE:dlpack_module> ${peer})
endforeach()
