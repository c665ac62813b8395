find_package(benchmark REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bellmax_benchmarks ${sources})
target_link_libraries(bellmax_benchmarks PRIVATE bellmax benchmark::benchmark_main)
