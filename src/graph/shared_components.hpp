#pragma once

#include "graph/end_components.hpp"

namespace bellmax {

/// `end_components` for a graph with a halo. A group holds this rank's members of one component.
EndComponents shared_end_components(Graph& graph, Mask usable);

}  // namespace bellmax
