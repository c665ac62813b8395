#include <bellmax/simulate.hpp>

#include "solver/textbook.hpp"

namespace bellmax::test {
namespace {

// Twice the 95% interval, so that no seed is likely to miss.
void expect_within(const Simulation& simulation, double truth) {
  EXPECT_NEAR(simulation.mean.value, truth, simulation.mean.upper - simulation.mean.lower + 1e-6);
}

TEST(Simulate, MatchesTheTextbookTables) {
  const Model model = example("grid4x3.grid");
  int covered = 0;
  for (State s = 0; s < random_walk_values.size(); ++s) {
    const Question question{.discount = 0.9, .initial = model.state_name(s)};
    for (const bool uniform : {false, true}) {
      const Policy policy =
          uniform ? Policy::uniform(model) : Policy::deterministic(model, arrows(">>>o^^o^>>^"));
      const double truth = (uniform ? random_walk_values : head_for_goal_values)[s];
      const Simulation simulation =
          simulate(model, policy, question, {.episodes = 20'000, .seed = s});
      expect_within(simulation, truth);
      EXPECT_LT(simulation.mean.upper - simulation.mean.lower, 0.03);
      covered += simulation.mean.lower <= truth && truth <= simulation.mean.upper ? 1 : 0;
    }
  }
  EXPECT_GE(covered, 19);
}

TEST(Simulate, AgreesWithEvaluationOnEveryObjective) {
  for (const Question& question :
       {Question{}, Question{.objective = Objective::reach, .target = "goal", .avoid = "r1c2"},
        Question{.objective = Objective::reach_reward, .target = "exit"}, Question{.horizon = 7},
        Question{.horizon = 12, .target = "goal"}}) {
    const Model model = example("grid4x3.grid");
    expect_within(simulate(model, Policy::uniform(model), question),
                  evaluate(model, Policy::uniform(model), question).initial.value);
  }
  const Model cookie = example("cookie.csv");
  EXPECT_NEAR(simulate(cookie, Policy::uniform(cookie), {.objective = Objective::average},
                       {.episodes = 100})
                  .mean.value,
              20.0 / 7, 0.03);
}

TEST(Simulate, DoesNotDependOnTheNumberOfThreads) {
  const Model model = example("grid4x3.grid");
  std::vector<std::vector<double>> results;
  for (const int threads : {1, 3}) {
    std::vector<double> seen;
    const Simulation simulation =
        simulate(model, Policy::uniform(model), {},
                 {.episodes = 999, .threads = threads, .on_step = [&](const Step& step) {
                    seen.push_back(step.next_state);
                  }});
    seen.insert(seen.end(),
                {simulation.mean.value, simulation.mean.upper, simulation.quantiles[3]});
    results.push_back(seen);
  }
  EXPECT_EQ(results[0], results[1]);
}

TEST(Simulate, CountsTheEpisodesThatItCutsOff) {
  const Model model = model_of({{{1, {{1, 0.5}, {2, 0.5}}}}, {{1, {{1, 1}}}}, {{0, {{2, 1}}}}});
  const Simulation simulation =
      simulate(model, Policy::uniform(model), {.discount = 1}, {.episodes = 1000, .max_steps = 50});
  EXPECT_NEAR(static_cast<double>(simulation.cut_off), 500, 60);
  EXPECT_EQ(simulation.length_quantiles.front(), 1);
  EXPECT_EQ(simulation.length_quantiles.back(), 50);
}

TEST(Simulate, DrawsTheRewardOfEachTransition) {
  const Model model = example("lottery.csv");
  const Simulation simulation =
      simulate(model, Policy::deterministic(model, std::vector{1, no_action}), {.discount = 1});
  EXPECT_EQ(simulation.quantiles.front(), 0);
  EXPECT_EQ(simulation.quantiles.back(), 3e6);
}

TEST(Schedule, EarnsTheOptimumOfItsHorizon) {
  const Model model = example("grid4x3.grid");
  const Question question{.horizon = 15};
  Schedule schedule;
  const Solution solution =
      solve(model, question, {.on_step = [&](std::int64_t step, std::span<const Action> policy) {
              schedule.add(step, policy);
            }});
  expect_values(evaluate(model, schedule, question).values,
                {solution.values.begin(), solution.values.end()});
  expect_within(simulate(model, schedule, question), solution.initial.value);
}

}  // namespace
}  // namespace bellmax::test
