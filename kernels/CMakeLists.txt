bellmax_join_kernels(kernels.cu)
add_library(bellmax_cuda OBJECT ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
target_include_directories(bellmax_cuda PUBLIC . nvcc)
target_link_libraries(bellmax_cuda PUBLIC bellmax_plan CUDA::cudart_static)
