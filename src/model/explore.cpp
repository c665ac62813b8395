#include <bellmax/explore.hpp>

#include "model/name_table.hpp"
#include "support/text.hpp"

namespace bellmax {

Names distinct_names(const Names& names) {
  NameTable table;
  Buffer<std::uint32_t> uses(names.size(), 1);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::uint32_t first = table.intern(names[i].empty() ? "''" : names[i]);
    while (table.size() == i) table.intern(fmt::format("{}#{}", names[i], ++uses[first]));
  }
  return table.names();
}

}  // namespace bellmax
