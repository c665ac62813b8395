#pragma once

namespace bellmax::cli {

/// The whole program. Returns its exit code.
int run(int argc, const char* const* argv);

}  // namespace bellmax::cli
