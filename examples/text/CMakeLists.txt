add_executable(train_on_text train_on_text.cpp)
target_link_libraries(train_on_text PRIVATE cotan::cotan)
target_compile_options(train_on_text PRIVATE ${COTAN_WARNINGS} -O0)
