#include <fstream>
#include <set>

#include <bellmax/error.hpp>
#include <bellmax/io.hpp>

#include "solver/promise.hpp"
#include "support/devices.hpp"
#include "support/models.hpp"
#include "support/text.hpp"

// Small models on which solvers commonly go wrong, with their exact answers (tests/cases).
namespace bellmax::test {
namespace {

BELLMAX_ON_EACH_DEVICE(HardCases);

struct Case {
  explicit Case(std::string_view line) {
    for (std::string* field :
         {&file, &objective, &direction, &parameter, &state, &value, &actions}) {
      *field = take_until(line, '\t');
    }
  }

  [[nodiscard]] Question question() const {
    Question question{.direction = direction == "max" ? Direction::maximize : Direction::minimize};
    for (int i = 0; i <= static_cast<int>(Objective::horizon); ++i) {
      if (name(static_cast<Objective>(i)) == objective) {
        question.objective = static_cast<Objective>(i);
      }
    }
    if (objective == "discounted") question.discount = std::stod(parameter);
    if (objective.starts_with("reach")) question.target = parameter;
    if (objective == "horizon" && parameter.find('.') == std::string::npos) {
      question.horizon = std::stoll(parameter);
    }
    return question;
  }

  std::string file, objective, direction, parameter, state, value, actions;
};

void check_case(const Case& item, const SolveOptions& options, bool may_stop_early) {
  const std::string path = repository_path("tests/cases/" + item.file);
  const Question question = item.question();
  if (item.value == "refuse") {
    EXPECT_THROW(std::ignore = solve(load(path), question, options), InputError);
    return;
  }
  const Model model = load(path);
  const Solution solution = solve(model, question, options);
  const State state = model.find_state(item.state).value();
  // The answers are for the decimals as written, which doubles only come close to.
  const double discount = question.discount.value_or(0);
  const double truth = std::stod(item.value);
  const double slack =
      std::isinf(truth) ? 0
                        : std::abs(truth) * (1e-12 + (discount < 1 ? 2e-16 / (1 - discount) : 0));
  EXPECT_LE(solution.lower[state], truth + slack);
  EXPECT_GE(solution.upper[state], truth - slack);
  if (may_stop_early && solution.status == Status::precision_limit) return;
  EXPECT_TRUE(is_narrow(solution, item.objective == "reach"));
  if (item.actions.empty()) return;
  const std::string taken = "|" + model.action_name(state, solution.policy[state]) + "|";
  EXPECT_NE(("|" + item.actions + "|").find(taken), std::string::npos) << taken;
}

TEST_P(HardCases, AllHold) {
  std::ifstream stubborn(repository_path("tests/cases/may_stop_early.txt"));
  const std::set<std::string> may_stop_early{std::istream_iterator<std::string>(stubborn), {}};
  std::ifstream table(repository_path("tests/cases/expected.tsv"));
  std::string line;
  std::getline(table, line);
  int count = 0;
  for (; std::getline(table, line); ++count) {
    SCOPED_TRACE(line);
    const Case item(line);
    check_case(item, options(), may_stop_early.contains(item.file));
  }
  EXPECT_EQ(count, 174);
}

}  // namespace
}  // namespace bellmax::test
