#include "solvers/race.hpp"

namespace bellmax {

Race::Race(std::vector<Entry> entries, State states, Run& run) : states_(states), run_(run) {
  for (Entry& entry : entries) runners_.push_back({std::move(entry)});
}

void Race::start(std::span<const double> rewards, std::span<const double> guess) {
  rewards_ = rewards;
  guess_ = Buffer<double>(guess);
  for (Runner& runner : runners_) runner = {std::move(runner.entry)};
  launch(runners_[leader_]);
}

void Race::launch(Runner& runner) {
  if (runner.entry.takes_over && runners_[leader_].started) {
    Buffer<double> values(states_);
    read(values);
    runner.entry.method->start(rewards_, values);
  } else {
    runner.entry.method->start(rewards_, guess_);
  }
  runner.started = true;
}

Race::Turn Race::next_turn() const {
  constexpr double share = 1.0 / 6;
  constexpr double trust = 24;  // an estimate counts up to this many times the work behind it
  const Runner& leader = runners_[leader_];
  const double at_stake = leader.spent + smaller(leader.remaining, trust * leader.spent);
  for (std::size_t i = 0; i < runners_.size(); ++i) {
    const Runner& other = runners_[i];
    const double turn = share * smaller(at_stake, leader.remaining / share / 2) - other.spent;
    if (i != leader_ && turn >= larger(other.entry.least_turn, other.spent)) return {i, turn};
  }
  return {leader_, larger(leader.entry.least_turn, leader.spent / 2)};
}

Outcome Race::advance(const Goal& goal, double until) {
  for (;;) {
    const auto [index, work] = next_turn();
    Runner& runner = runners_[index];
    const double before = run_.work();
    if (!runner.started) launch(runner);
    const Outcome outcome = runner.entry.method->advance(goal, smaller(until, before + work));
    runner.spent += run_.work() - before;
    runner.remaining = outcome.remaining;
    if (outcome.verdict != Verdict::paused) {
      leader_ = index;
      return outcome;
    }
    if (runner.remaining < runners_[leader_].remaining) leader_ = index;
    if (run_.stopped() || run_.work() >= until) {
      return {Verdict::paused, runners_[leader_].remaining};
    }
  }
}

void Race::read(std::span<double> values) { runners_[leader_].entry.method->read(values); }

}  // namespace bellmax
