#pragma once

#include "cli/arguments.hpp"

namespace bellmax::cli {

/// If this process is one of several that mpirun or srun has started, joins the others.
/// @throws ResourceError if the MPI module cannot be loaded.
void join_ranks();

/// On several ranks: checks that they all have this command and that it can run so, and gives each
/// its cores and its GPU.
void prepare_ranks(const Arguments& arguments, std::span<const char* const> words);

}  // namespace bellmax::cli
