#pragma once

#include <deque>
#include <unordered_map>

#include "pomdp/dynamics.hpp"

namespace bellmax {

inline constexpr std::uint32_t point_lanes = 16;

/// For each action, an upper bound on the value of taking it at any belief.
///
/// Such a value is convex. So with bounds c at the corners, where the state is known, and q at a
/// point p, it is at most  c.b + m (q - c.p)  at a belief b, where m is the largest share of p that
/// b holds: the least b[s] / p[s].
class UpperBound {
 public:
  using Bounds = std::vector<double>;  ///< One for each action.

  struct Point {
    Belief belief;
    Bounds bounds;
    std::size_t block;
    std::uint32_t lane;
  };

  /// `corners` go by action and then by state.
  UpperBound(const Dynamics& dynamics, const Stakes& stakes, Buffer<double> corners);

  /// Lowers each corner to what knowing the state one step late would earn (the fast informed
  /// bound). Returns the largest change.
  double tighten_corners();

  /// These scale with the belief's weights, and leave out the allowance for their rounding.
  [[nodiscard]] Bounds bounds_at(const Belief& belief) const;
  [[nodiscard]] double at(const Belief& belief) const {
    return std::ranges::max(bounds_at(belief));
  }

  /// The stored belief that is this one but for rounding; or else this one.
  [[nodiscard]] const Belief& twin_of(const Belief& belief) const;
  /// `belief` sums to 1, and is its own twin.
  void lower(const Belief& belief, const Bounds& bounds);
  /// Brings the corners that were lowered into use.
  void settle_corners();
  /// Forgets the points that the others make useless.
  void prune();

  [[nodiscard]] const std::deque<Point>& points() const { return points_; }

  /// Points with the same first state, side by side over the states that any of them has.
  struct Block {
    std::vector<State> states;
    std::vector<double> weights;  ///< By state, then by point.
    std::vector<double> gains;    ///< q - c.p, by action and then by point; never positive.
    std::uint32_t size = 0;
  };

 private:
  [[nodiscard]] const double* corners_of(Action action) const {
    return &corners_[static_cast<std::size_t>(action) * states_];
  }
  void insert(Belief belief, Bounds bounds);
  void write_gains(const Point& point);

  const Dynamics& dynamics_;
  const Stakes& stakes_;
  State states_;
  Buffer<double> corners_;
  Buffer<double> next_corners_;
  std::deque<Point> points_;
  std::unordered_map<std::uint64_t, std::size_t> point_of_;  // by the hash of a belief
  std::vector<std::vector<Block>> blocks_;                   // by first state
};

}  // namespace bellmax
