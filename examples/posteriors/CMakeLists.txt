add_library(posterior_models STATIC models.cpp)
target_include_directories(posterior_models PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(posterior_models PUBLIC cotan::cotan)
target_compile_options(posterior_models PRIVATE ${COTAN_WARNINGS} -O0)
