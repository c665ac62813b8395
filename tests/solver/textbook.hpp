#pragma once

#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <bellmax/io.hpp>

#include "support/models.hpp"

namespace bellmax::test {

inline Model example(const std::string& name) { return load(repository_path("examples/" + name)); }

/// A grid's actions, state by state: ^ > v <, or o for an exit.
inline std::vector<Action> arrows(const std::string& text) {
  std::vector<Action> policy;
  for (const char arrow : text) {
    policy.push_back(static_cast<Action>(std::string("^>v<o").find(arrow) % 4));
  }
  policy.push_back(no_action);
  return policy;
}

inline void expect_values(std::span<const double> actual, const std::vector<double>& expected) {
  for (std::size_t s = 0; s < expected.size(); ++s) {
    EXPECT_NEAR(actual[s], expected[s], 5.1e-7) << s;
  }
}

inline const std::vector<double> grid4x3_values{0.811558, 0.867808, 0.917808, 1,
                                                0.761558, 0.660274, -1,       0.705308,
                                                0.655308, 0.611416, 0.387925};
inline const std::vector<double> head_for_goal_values{0.509416,  0.649586,  0.795362, 1,
                                                      0.398511,  0.486440,  -1,       0.204662,
                                                      -0.674286, -0.712381, -0.905620};
inline const std::vector<double> random_walk_values{-0.287496, -0.169809, 0.050184, 1,
                                                    -0.355181, -0.479557, -1,       -0.402945,
                                                    -0.452019, -0.524213, -0.696269};

}  // namespace bellmax::test
