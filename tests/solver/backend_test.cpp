#include <algorithm>
#include <cmath>

#include "reference/reference.hpp"
#include "solvers/run.hpp"
#include "support/devices.hpp"
#include "support/models.hpp"
#include "support/random.hpp"

// What every back end must do, judged by the reference, at sizes around the warp and the block.
namespace bellmax::test {
namespace {

BELLMAX_ON_EACH_DEVICE(Backends);

constexpr Goal endless_goal{.tolerance = {.limit = -1}};

struct Pair {
  Pair(Model source, const SolveOptions& options, double discount, double step = 1)
      : model(std::move(source)),
        equation{model.transitions(), discount, model.longest_row(), step},
        tested(Run(options).make_backend(equation)),
        reference(make_reference_backend(equation)) {
    Random random(7, 0);
    std::vector<double> values(model.state_count());
    for (std::size_t s = 0; s + 1 < values.size(); ++s) values[s] = -3 * random.uniform();
    for (Backend* backend : {tested.get(), reference.get()}) {
      backend->set_rewards(model.data().rewards[0].per_choice);
      backend->set_values(values);
    }
  }

  [[nodiscard]] std::vector<double> values_of(Backend& backend) const {
    std::vector<double> values(model.state_count());
    backend.get_values(values);
    return values;
  }

  void expect_same_values(double tolerance) const {
    const std::vector<double> expected = values_of(*reference);
    const std::vector<double> actual = values_of(*tested);
    for (std::size_t s = 0; s < expected.size(); ++s) {
      ASSERT_NEAR(actual[s], expected[s], tolerance) << s;
    }
  }

  void expect_same_sweeps(Sweep kind, std::int64_t count) const {
    const Sweeps expected = reference->sweep(kind, endless_goal, count, {});
    const Sweeps actual = tested->sweep(kind, endless_goal, count, {});
    for (const auto part :
         {&Change::least, &Change::most, &Change::lowest, &Change::highest, &Change::relative}) {
      EXPECT_NEAR(actual.last.*part, expected.last.*part, 1e-12);
    }
    expect_same_values(1e-12);
  }

  void expect_same_policy() const {
    std::vector<Action> expected(model.state_count());
    std::vector<Action> actual(model.state_count());
    reference->get_policy(expected);
    tested->get_policy(actual);
    EXPECT_EQ(actual, expected);
  }

  Model model;
  Equation equation;
  std::unique_ptr<Backend> tested;
  std::unique_ptr<Backend> reference;
};

template <class Check>
void for_each_shape(const Check& check) {
  for (const Shape shape :
       {Shape::short_rows, Shape::long_rows, Shape::many_actions, Shape::skewed, Shape::stencil}) {
    for (const State states : {1, 31, 32, 33, 255, 256, 257, 1001}) {
      const bool heavy = shape == Shape::long_rows || shape == Shape::many_actions;
      if (heavy && states > 33 && states != 257) continue;
      SCOPED_TRACE(testing::Message()
                   << "shape " << static_cast<int>(shape) << ", states " << states);
      check(shaped_model(shape, states, states));
    }
  }
}

TEST_P(Backends, BackUpAndFollowAsTheReferenceDoes) {
  for_each_shape([](const Model& model) {
    const Pair pair(model, options(), 0.9, model.state_count() == 33 ? 0.75 : 1);
    for (int round = 0; round < 2; ++round) {
      pair.expect_same_sweeps(Sweep::backup, 1);
      pair.expect_same_policy();
      pair.expect_same_sweeps(Sweep::policy, 2);
    }
  });
}

TEST_P(Backends, InPlaceSweepsKeepTheFixedPointAndApproachIt) {
  for_each_shape([](const Model& model) {
    const Pair pair(model, options(), model.state_count() % 2 == 0 ? 1 : 0.9);
    const Indices<State> all = model.transitions().states();
    pair.reference->sweep(Sweep::backup, endless_goal, 2000, {});
    std::vector<double> values = pair.values_of(*pair.reference);
    pair.tested->set_values(values);
    EXPECT_LT(pair.tested->sweep(Sweep::forward, endless_goal, 1, all).last.largest_step(), 1e-12);
    pair.expect_same_values(1e-12);

    // From below, each value must gain at least what a backup would give it, and not overshoot.
    const std::vector<double> solution = values;
    std::for_each(values.begin(), values.end() - 1, [](double& value) { value -= 1; });
    pair.reference->set_values(values);
    pair.reference->sweep(Sweep::backup, endless_goal, 1, all);
    const std::vector<double> backed_up = pair.values_of(*pair.reference);
    for (const Sweep kind : {Sweep::forward, Sweep::backward}) {
      pair.tested->set_values(values);
      pair.tested->sweep(kind, endless_goal, 1, all);
      const std::vector<double> relaxed = pair.values_of(*pair.tested);
      for (const State s : all) {
        ASSERT_GE(relaxed[s], backed_up[s] - 1e-12) << s;
        ASSERT_LE(relaxed[s], solution[s] + 1e-12) << s;
      }
    }
  });
}

TEST_P(Backends, SkippingChoicesOverALongRunChangesNothing) {
  for (const Shape shape : {Shape::short_rows, Shape::many_actions, Shape::stencil}) {
    const Pair pair(shaped_model(shape, 70, 3), options(), 0.95);
    for (Backend* backend : {pair.tested.get(), pair.reference.get()}) backend->set_values({});
    for (int round = 0; round < 8; ++round) {
      pair.expect_same_sweeps(Sweep::backup, 1 + round % 3);
      pair.expect_same_policy();
      if (round % 4 != 3) pair.expect_same_sweeps(Sweep::policy, 1);
    }
  }
}

TEST_P(Backends, StopAtTheSweepThatMeetsTheGoal) {
  for (const double limit : {1e-2, 3e-3, 1e-3}) {
    const Pair pair(shaped_model(Shape::short_rows, 40, 1), options(), 0.7);
    const Goal goal{{limit}, pair.equation.row_error(), true, 0.7 / 0.3};
    const Sweeps expected = pair.reference->sweep(Sweep::backup, goal, 43, {});
    ASSERT_LT(expected.count, 43);
    EXPECT_EQ(pair.tested->sweep(Sweep::backup, goal, 43, {}).count, expected.count);
    pair.expect_same_values(1e-12);
    pair.expect_same_policy();
  }
}

TEST_P(Backends, TiesGoToTheFirstAction) {
  const TestChoice tied{1, {{0, 0.5}, {1, 0.5}}};
  TestState many(700, tied);
  many[0].reward = many[1].reward = 0;
  const Pair pair(model_of({many, TestState(9, tied)}), options(), 0.5);
  pair.expect_same_sweeps(Sweep::backup, 5);
  pair.expect_same_policy();
}

TEST_P(Backends, TheSameInputGivesTheSameBits) {
  const Model model = shaped_model(Shape::skewed, 100, 2);
  std::vector<std::vector<double>> results;
  for (int run = 0; run < 2; ++run) {
    const Pair pair(model, options(), 0.9);
    for (const Sweep kind : {Sweep::backup, Sweep::policy, Sweep::forward}) {
      pair.tested->sweep(kind, endless_goal, 1, model.transitions().states());
    }
    results.push_back(pair.values_of(*pair.tested));
  }
  EXPECT_EQ(results[0], results[1]);
}

}  // namespace
}  // namespace bellmax::test
