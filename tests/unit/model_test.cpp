#include <gmock/gmock.h>

#include <bellmax/error.hpp>
#include <bellmax/generators.hpp>
#include <bellmax/solve.hpp>

#include "model/name_table.hpp"
#include "model/state_set.hpp"
#include "support/models.hpp"
#include "support/parallel.hpp"

namespace bellmax::test {
namespace {

template <class Damage>
void expect_refusal(const Damage& damage, const std::string& message) {
  ModelData data = data_of({{{1, {{0, 0.5}, {1, 0.5}}}}, {{2, {{1, 1}}}, {3, {{0, 1}}}}});
  damage(data);
  EXPECT_THAT([&] { return Model(data); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr(message)));
}

TEST(Model, RefusalsNameThePlaceAndTheCause) {
  expect_refusal([](ModelData& d) { d.probabilities[3] = 0.93; },
                 "state '1', action '1': probabilities sum to 0.93");
  expect_refusal([](ModelData& d) { d.probabilities[0] = NAN; },
                 "state '0', action '0': a probability is not");
  expect_refusal([](ModelData& d) { d.probabilities = {1.5, -0.5, 1, 1}; }, "-0.5 is negative");
  expect_refusal([](ModelData& d) { d.successors[2] = 2; }, "successor 2 is out of range");
  expect_refusal([](ModelData& d) { d.rewards[0].per_choice[1] = INFINITY; },
                 "state '1', action '0': the reward inf");
  expect_refusal([](ModelData& d) { d.rewards[0].per_choice.pop_back(); },
                 "2 rewards where 3 are needed");
  expect_refusal([](ModelData& d) { d.choice_offsets[1] = 4; }, "choice offsets fall from 4 to 3");
  expect_refusal([](ModelData& d) { d.state_offsets[2] = 9; }, "state offsets end at 9");
  expect_refusal([](ModelData& d) { d.start = {{0, 0.5}}; }, "start probabilities sum to 0.5");
  expect_refusal([](ModelData& d) { d.labels = {{"far", {5}}}; }, "label 'far' names state 5");
}

TEST(Model, BorrowsCleanNumbersAndNeverWritesToTheCallers) {
  for (const double second : {0.5, 0.500001}) {
    const std::vector<double> probabilities{0.5, second};
    ModelData data = data_of({{{1, {{0, 0}, {0, 0}}}}});
    data.probabilities = Buffer<double>::borrow(probabilities);
    const Model model(std::move(data));
    EXPECT_EQ(model.transitions().probabilities.data() == probabilities.data(), second == 0.5);
    EXPECT_EQ(probabilities[1], second);
    EXPECT_DOUBLE_EQ(model.transitions().probabilities[1], second / (0.5 + second));
  }
}

TEST(NameTable, TellsApartNamesThatDifferInAnyOneByte) {
  NameTable table;
  std::uint32_t count = 0;
  for (std::size_t length = 0; length < 15; ++length) {
    for (std::size_t at = 0; at <= length; ++at, ++count) {
      std::string name(length, 'a');
      if (at < length) name[at] = 'b';
      ASSERT_EQ(table.intern(name), count) << name;
      ASSERT_EQ(table.find(name), count) << name;
    }
  }
}

TEST(StateSets, FollowThePrecedenceOfTheirOperators) {
  ModelData data = data_of(std::vector<TestState>(4));
  data.labels = {{"a", {0, 1}}, {"b", {1, 2}}, {"x|y", {3}}};
  const Model model(std::move(data));
  const auto members = [&](std::string_view expression) {
    std::string text;
    for (const bool member : select_states(model, expression, "--target")) {
      text += member ? '1' : '0';
    }
    return text;
  };
  EXPECT_EQ(members("!a & b | 0"), "1010");
  EXPECT_EQ(members("!(a & b)"), "1011");
  EXPECT_EQ(members("a & (b | \"x|y\")"), "0100");
  EXPECT_EQ(members("x|y"), "0001");
  for (const char* bad : {"a &", "(a", "a)", "c", "\"a", "4"}) {
    EXPECT_THROW(members(bad), InputError) << bad;
  }
}

TEST(Generators, GiveTheSameModelOnAnyNumberOfThreads) {
  for (const char* spec :
       {"garnet:states=3000,rewards=normal", "skewed:states=3000,window=100", "grid:side=60"}) {
    const auto with = [&](int threads) {
      const ThreadLimit limit(threads);
      return generate(spec).data();
    };
    const ModelData one = with(1);
    const ModelData three = with(3);
    EXPECT_TRUE(one.successors == three.successors && one.probabilities == three.probabilities &&
                one.rewards[0].per_choice == three.rewards[0].per_choice)
        << spec;
  }
  EXPECT_FALSE(generate("garnet:states=50,seed=1").data().successors ==
               generate("garnet:states=50,seed=2").data().successors);
}

TEST(Generators, KeepSuccessorsWithinTheWindow) {
  const Model model = generate("garnet:states=1000,window=20");
  for (const State state : model.transitions().states()) {
    for (const Offset i : model.transitions().rows(state)) {
      ASSERT_LT(std::abs(static_cast<int>(model.transitions().successors[i] - state)), 20);
    }
  }
}

}  // namespace
}  // namespace bellmax::test
