# Machine code for the data-centre GPUs, and PTX that the driver compiles for every other one.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)

# CMake 3.25 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

# A host function called from device code is only a warning, and the kernel compiles to nothing.
set(bellmax_cuda_options -Werror=cross-execution-space-call -lineinfo)
if(BELLMAX_WERROR)
  list(APPEND bellmax_cuda_options -Werror=all-warnings -Xptxas=-warn-spills,-Werror -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers,-Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${bellmax_cuda_options}>")
