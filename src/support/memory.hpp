#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bellmax {

/// Throws ResourceError, with both sizes, unless this process can have `bytes` more.
void require_memory(double bytes, std::string_view purpose);

/// Such as "1.3 GB".
std::string format_bytes(double bytes);

}  // namespace bellmax
