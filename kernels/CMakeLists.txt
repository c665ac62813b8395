file(GLOB sources CONFIGURE_DEPENDS *.cu)
add_library(bellmax_cuda OBJECT ${sources})
target_include_directories(bellmax_cuda PUBLIC . nvcc)
target_link_libraries(bellmax_cuda PUBLIC bellmax_support CUDA::cudart_static)
