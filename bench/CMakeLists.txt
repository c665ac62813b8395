find_package(benchmark REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bellmax_benchmarks ${sources})
target_link_libraries(bellmax_benchmarks PRIVATE bellmax benchmark::benchmark_main)

if(BELLMAX_CUDA)
  add_executable(bellmax_cusparse EXCLUDE_FROM_ALL gpu/cusparse.cu)
  target_link_libraries(bellmax_cusparse PRIVATE bellmax CUDA::cusparse)
endif()
