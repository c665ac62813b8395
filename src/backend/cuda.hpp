#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "backend/backend.hpp"

// Defined in kernels/, or in no_cuda.cpp where the build has no CUDA compiler.
namespace bellmax {

struct CudaStatus {
  std::string problem;  ///< Why there is no usable GPU; empty if there is one.
  std::uint64_t free_bytes = 0;
};

CudaStatus cuda_status();
std::unique_ptr<Backend> make_cuda_backend(const Equation& equation);

/// The most device memory that the CUDA back end takes.
inline std::uint64_t cuda_bytes(const Transitions& model) {
  constexpr std::uint64_t fixed = 1 << 20;
  return fixed + 12 * model.size() + 16 * std::uint64_t{model.choice_count()} +
         56 * std::uint64_t{model.state_count()};
}

}  // namespace bellmax
