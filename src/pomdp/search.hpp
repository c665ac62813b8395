#pragma once

#include <optional>

#include "pomdp/lower_bound.hpp"
#include "pomdp/upper_bound.hpp"
#include "support/random.hpp"

namespace bellmax {

/// Narrows both bounds at some beliefs by trials, as HSVI does. A trial walks ahead by the action
/// with the highest upper bound and by an observation that leaves much of the gap, and then backs
/// up both bounds along its path. Several trials go in step, one on each thread.
class Search {
 public:
  /// Finds the first bounds. `question` is that of the task.
  Search(const Dynamics& dynamics, const Task& task, const Question& question, Run& run);

  /// Until the gaps at `roots` add up to at most `tolerance`, which scale with their weights.
  /// Calls `on_round` as it goes.
  Status narrow(const std::vector<Belief>& roots, double tolerance,
                const std::function<void()>& on_round);

  /// In the maximising form, rounding included.
  [[nodiscard]] Estimate bounds_at(const Belief& belief) const;
  [[nodiscard]] AlphaPolicy policy_from(const Belief& belief) const {
    return lower_.policy(lower_.at(belief).index);
  }
  /// The solution with the state in view.
  [[nodiscard]] const Solution& observed() const { return observed_; }

 private:
  // What a backup found at a belief.
  struct Visit {
    Belief belief;
    UpperBound::Bounds bounds;
    std::optional<Plan> plan;
    std::optional<Belief> next;  // where the trial goes on
    bool improves = false;
  };
  struct Trial {
    std::vector<Belief> path;
    Random random;
    double aim;  // the gap that would do, at the end of the path
    bool greedy;
    bool walking = true;
  };

  void back_up_upper(Visit& visit, Trial* walker) const;
  void back_up_lower(Visit& visit) const;
  [[nodiscard]] std::vector<Trial> start_trials(const std::vector<Belief>& roots,
                                                std::span<const double> gaps, double tolerance);
  bool run_trials(std::vector<Trial>& trials);
  template <class Look>
  bool visit_ends(const std::vector<Trial*>& trials, const Look& look);
  void prune(const std::vector<Belief>& roots);

  const Dynamics& dynamics_;
  Stakes stakes_;
  Run& run_;
  Solution observed_;
  LowerBound lower_;
  UpperBound upper_;
  std::uint64_t trials_ = 0;
  std::size_t most_points_ = 256;
  std::size_t most_plans_ = 128;
  std::vector<std::uint32_t> lately_used_;  // plans
};

}  // namespace bellmax
