#pragma once

#include "pomdp/alpha_table.hpp"

namespace bellmax {

/// A plan: take `action`, and after each observation follow one of the `sequels`. From each state
/// it earns at least `values`.
struct Plan {
  Action action;
  Buffer<double> values;
  std::vector<std::uint32_t> sequels;  ///< Without repeats.
};

/// The best of a set of plans. Only those that were of use lately are searched; the others stay
/// while they are sequels, since the policy keeps its promise only with them.
class LowerBound {
 public:
  LowerBound(const Dynamics& dynamics, const Stakes& stakes)
      : dynamics_(dynamics), stakes_(stakes), table_(dynamics.states()) {}

  /// Adds the plan to take `action` for ever, from values that are about its worth.
  void add_blind(Action action, std::span<const double> about);
  void add(Plan plan);

  /// The index is that of a plan.
  [[nodiscard]] AlphaTable::Best at(const Belief& belief) const;
  /// The plan that takes `action`, then `sequels[i]` after `sightings[i]`, and else `fallback`.
  [[nodiscard]] Plan compose(Action action, std::span<const Sighting> sightings,
                             std::span<const std::uint32_t> sequels, std::uint32_t fallback) const;

  [[nodiscard]] std::uint32_t searched() const { return table_.size(); }
  /// Keeps searching only these, and forgets those that they do not lead to.
  void prune(const std::vector<std::uint32_t>& useful);
  /// A plan, and all that it leads to.
  [[nodiscard]] AlphaPolicy policy(std::uint32_t first) const;

 private:
  [[nodiscard]] Mask reached_from(std::vector<std::uint32_t> plans) const;
  template <class Sequel>
  [[nodiscard]] Buffer<double> back_up(Action action, const Sequel& sequel) const;

  const Dynamics& dynamics_;
  const Stakes& stakes_;
  std::vector<Plan> plans_;
  AlphaTable table_;
  std::vector<std::uint32_t> plan_of_;  // each vector of the table
};

}  // namespace bellmax
