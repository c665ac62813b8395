cmake_minimum_required(VERSION 3.25)
project(bellmax VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Fast MDP solver with true error bounds")

set(BELLMAX_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO where nvcc is found")
option(BELLMAX_TESTS "Build the tests" ON)
option(BELLMAX_BENCHMARKS "Build the benchmarks" ON)
option(BELLMAX_WERROR "Treat warnings as errors" OFF)
set(BELLMAX_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Options)
include(Dependencies)

add_subdirectory(src)
if(BELLMAX_CUDA)
  include(Cuda)
  add_subdirectory(kernels)
else()
  add_library(bellmax_cuda ALIAS bellmax_no_cuda)
endif()

# The solvers leave the CUDA back end to be linked last, so that tests can put the emulator there.
add_library(bellmax INTERFACE)
add_library(bellmax::bellmax ALIAS bellmax)
target_link_libraries(bellmax INTERFACE bellmax_io bellmax_cuda $<TARGET_OBJECTS:bellmax_cuda>)

add_executable(bellmax_program src/main.cpp)
set_target_properties(bellmax_program PROPERTIES OUTPUT_NAME bellmax)
target_link_libraries(bellmax_program PRIVATE bellmax_cli bellmax)
