cotan_require(ZLIB zlib1g-dev)
cotan_require(fmt libfmt-dev 9)
add_compile_options(${COTAN_WARNINGS} -O0)

# All but main, so that the tests can link it.
add_library(fashion_mnist_parts STATIC classifier.cpp dataset.cpp demo.cpp idx.cpp options.cpp)
target_include_directories(fashion_mnist_parts INTERFACE ..)
target_link_libraries(fashion_mnist_parts PUBLIC cotan::cotan fmt::fmt ZLIB::ZLIB)

add_executable(fashion_mnist main.cpp)
target_link_libraries(fashion_mnist PRIVATE fashion_mnist_parts)

if(TARGET cotan::distributed)
  add_executable(fashion_mnist_on_ranks main_on_ranks.cpp)
  target_link_libraries(fashion_mnist_on_ranks PRIVATE fashion_mnist_parts cotan::distributed)
endif()
