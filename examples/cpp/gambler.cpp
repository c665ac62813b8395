// A gambler with 25 wants 100, and wins each stake with probability 0.4.
#include <algorithm>
#include <cstdio>
#include <vector>

#include <bellmax/explore.hpp>
#include <bellmax/solve.hpp>

int main() {
  const auto stakes = [](int money) {
    std::vector<int> all;
    for (int stake = 1; stake <= std::min(money, 100 - money); ++stake) all.push_back(stake);
    return all;
  };
  const auto bet = [](int money, int stake) {
    return std::vector<bellmax::Outcome<int>>{{0.4, money + stake, 0}, {0.6, money - stake, 0}};
  };
  try {
    auto found = bellmax::explore(25, stakes, bet);
    const bellmax::Model model(std::move(found.data));
    const bellmax::Solution best =
        bellmax::solve(model, {.objective = bellmax::Objective::reach, .target = "100"});
    std::printf("Stake %d; the chance of getting there is %.4f\n",
                found.action(model, 0, best.policy[0]), best.initial.value);
  } catch (const bellmax::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
