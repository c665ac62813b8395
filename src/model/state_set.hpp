#pragma once

#include <string_view>

#include <bellmax/model.hpp>

namespace bellmax {

/// The states where `expression` holds: labels or state names, with `!`, `&`, `|`, brackets and
/// double quotes. `option` names the expression in messages.
Buffer<bool> select_states(const Model& model, std::string_view expression,
                           std::string_view option);

}  // namespace bellmax
