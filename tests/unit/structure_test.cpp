#include <gtest/gtest.h>

#include <bellmax/generators.hpp>
#include <bellmax/verify.hpp>

#include "support/models.hpp"
#include "support/random.hpp"

// Models shaped so that `auto` takes its special paths, judged by plain sweeps on the reference.
namespace bellmax::test {
namespace {

void expect_as_plain_sweeps(const Model& model, const Question& question) {
  const Solution plain = solve(
      model, question, {.device = Device::reference, .algorithm = Algorithm::value_iteration});
  ASSERT_EQ(plain.status, Status::converged);
  for (const int threads : {1, 3}) {
    const Solution solution = solve(model, question, {.device = Device::cpu, .threads = threads});
    ASSERT_EQ(solution.status, Status::converged);
    for (State s = 0; s < model.state_count(); ++s) {
      ASSERT_LE(solution.lower[s], plain.upper[s]) << s;
      ASSERT_GE(solution.upper[s], plain.lower[s]) << s;
    }
  }
}

TEST(Structure, ComponentsSideBySide) {
  constexpr State size = 70;
  constexpr State count = 120 * size;
  Random random(1, 0);
  std::vector<TestState> states(count + 1);
  for (State s = 0; s < count; ++s) {
    const State first = s / size * size;
    const State later = std::min(count, first + 10 * size + random.below(30 * size));
    states[s] = {{-random.uniform(), {{first + (s + 1) % size, 0.7}, {later, 0.3}}},
                 {-random.uniform(), {{first + random.below(size), 1}}},
                 {-0.2, {{s, 0.5}, {first + random.below(size), 0.5}}}};
  }
  expect_as_plain_sweeps(model_of(states), {.discount = 1});
}

TEST(Structure, CyclesThroughAFewRestarts) {
  constexpr State count = 6000;
  Random random(2, 0);
  std::vector<TestState> states(count + 1);
  for (State s = 0; s < count; ++s) {
    const auto ahead = [&] { return std::min(count, s + 1 + random.below(900)); };
    states[s] = {{-random.uniform(), {{ahead(), 0.85}, {random.below(40) * 100, 0.15}}},
                 {-random.uniform(), {{s + 1, 1}}},
                 {-0.3, {{s, 0.1}, {ahead(), 0.9}}}};
  }
  expect_as_plain_sweeps(model_of(states), {.discount = 1});
}

TEST(Structure, ACorrectionNarrowsTheUniformBoundOfLargeValues) {
  const Model model = generate("inventory:capacity=150,discount=0.9999");
  const Verification found = verify(model, {}, {.absolute = true, .device = Device::cpu});
  EXPECT_EQ(found.tested.status, Status::converged);
  EXPECT_TRUE(found.agrees());
  EXPECT_LT(found.tested.iterations, 40);
}

}  // namespace
}  // namespace bellmax::test
