#include <array>

#include "io/formats/formats.hpp"
#include "io/table.hpp"
#include "model/builder.hpp"
#include "model/name_table.hpp"
#include "model/validate.hpp"
#include "support/parallel.hpp"

// The project's own CSV, and mdpsolver's pair of files.
namespace bellmax {
namespace {

constexpr Column next_column{"next_state", "next to tostate stateto target successor destination"};
constexpr Column reward_column{"reward", "r payoff"};
constexpr State unnumbered = ~State{0};

// States are numbered in the order in which they first own a row, and terminal ones after those.
class NamedStates {
 public:
  State owner(std::string_view name) {
    if (last_owner_ == unnumbered || table_.names()[last_owner_] != name) {
      last_owner_ = table_.intern(name);
    }
    return number(last_owner_);
  }

  // Looking names up in batches lets their cache misses overlap.
  void note_successor(std::string_view name, ModelBuilder& builder) {
    constexpr std::size_t batch = 64;
    table_.prefetch(name);
    waiting_.push_back(name);
    if (waiting_.size() == batch) look_up_waiting(builder);
  }

  Names finish(ModelBuilder& builder) {
    look_up_waiting(builder);
    for (State id = 0; id < table_.size(); ++id) number(id);
    const std::span<State> successors = builder.successors();
    parallel_for(successors.size(),
                 [&](std::size_t i) { successors[i] = numbers_[successors[i]]; });
    Names names;
    for (const State id : ids_) names.push_back(table_.names()[id]);
    return names;
  }

 private:
  State number(State id) {
    if (id >= numbers_.size()) numbers_.resize(table_.size(), unnumbered);
    if (numbers_[id] == unnumbered) {
      numbers_[id] = static_cast<State>(ids_.size());
      ids_.push_back(id);
    }
    return numbers_[id];
  }

  void look_up_waiting(ModelBuilder& builder) {
    const std::span<State> last = builder.successors().last(waiting_.size());
    for (std::size_t i = 0; i < last.size(); ++i) last[i] = table_.intern(waiting_[i]);
    waiting_.text.clear();
    waiting_.ends.clear();
  }

  NameTable table_;
  Buffer<State> numbers_;  // by id in the table
  Buffer<State> ids_;      // by number
  State last_owner_ = unnumbered;
  Names waiting_;
};

ModelData read_named(const std::string& path) {
  enum : std::uint8_t { state, action, next, probability, reward };
  static constexpr std::array columns{state_column, action_column, next_column, probability_column,
                                      reward_column};
  Table table(path, columns);
  ModelBuilder builder;
  NamedStates states;
  NameTable actions;
  std::uint32_t key = unnumbered;
  while (table.next()) {
    const State from = states.owner(table.name(state));
    if (key == unnumbered || actions.names()[key] != table.name(action)) {
      key = actions.intern(table.name(action));
    }
    builder.open_row(from, key);
    const double chance = table.probability(probability);
    builder.add(0, chance, table.number(reward));
    states.note_successor(table.name(next), builder);
  }
  if (builder.row_count() == 0) fail("{}: there are no transitions below the header", path);
  Names names = states.finish(builder);
  auto [data, keys] = std::move(builder).finish(static_cast<State>(names.size()));
  data.state_names = std::move(names);
  data.action_names = actions.names();
  data.action_of_choice = std::move(keys);
  return std::move(data);
}

// mdpsolver's own tools write whole numbers as 3.0 too.
std::uint32_t read_index(Table& table, std::size_t column, std::string_view what) {
  std::string_view text = table.text(column);
  if (const std::size_t mark = text.find(".0");
      mark != nowhere && text.find_first_not_of('0', mark + 1) == nowhere) {
    text = text.substr(0, mark);
  }
  return static_cast<std::uint32_t>(table.lines().index(text, max_states, what));
}

Buffer<double> read_indexed_rewards(const std::string& path, const Transitions& model) {
  static constexpr std::array columns{state_column, action_column, reward_column};
  Table table(path, columns, Table::Header::or_by_position);
  Buffer<double> rewards(model.choice_count(), 0.0);
  Buffer<bool> given(model.choice_count(), false);
  while (table.next()) {
    const State state = read_index(table, 0, "state");
    const std::uint32_t action = read_index(table, 1, "action");
    if (state >= model.state_count() || action >= model.choices(state).size()) {
      table.lines().fail("state {} has no transitions for action {}", state, action);
    }
    const Choice choice = model.choices(state).first + action;
    if (std::exchange(given[choice], true)) {
      table.lines().fail("state {}, action {} has a reward already", state, action);
    }
    rewards[choice] = table.number(2);
  }
  return rewards;
}

ModelData read_indexed(const std::string& path, const std::string& rewards_path) {
  static constexpr std::array columns{state_column, action_column, next_column, probability_column};
  Table table(path, columns, Table::Header::or_by_position);
  ModelBuilder builder;
  State highest = 0;
  while (table.next()) {
    const State state = read_index(table, 0, "state");
    builder.open_row(state, read_index(table, 1, "action"));
    const State next = read_index(table, 2, "next state");
    builder.add(next, table.probability(3));
    highest = std::max({highest, state, next});
  }
  if (builder.row_count() == 0) fail("{}: there are no transitions below the header", path);
  auto [data, keys] = std::move(builder).finish_numbered(highest + 1, path);
  data.rewards.push_back({"", read_indexed_rewards(rewards_path, data.transitions()), {}});
  return std::move(data);
}

}  // namespace

ModelData read_csv(const Source& source) {
  if (source.parts.size() > 1) fail("{}: --with takes one file here, the rewards", source.path);
  return source.parts.empty() ? read_named(source.path)
                              : read_indexed(source.path, source.parts[0]);
}

void write_csv(const Target& target) {
  const Model& model = target.model;
  const Transitions transitions = model.transitions();
  // The first state named is the initial one. A terminal state that nothing names needs a loop.
  const State initial = model.data().start[0].state;
  Buffer<bool> named(transitions.state_count(), false);
  for (const State next : transitions.successors) named[next] = true;
  named[initial] = false;
  const auto reward_of = [&](Choice choice, Offset i) {
    if (target.reward == nullptr) return 0.0;
    return target.reward->per_transition.empty() ? target.reward->per_choice[choice]
                                                 : target.reward->per_transition[i];
  };
  TextOutput output(target.path);
  output.text() << "state,action,next_state,probability,reward\n";
  output.write_each(
      transitions.state_count(), state_grain(transitions) / 4 + 1,
      [&](Text& out, std::size_t index) {
        const auto state =
            static_cast<State>(index == 0 ? initial : index - (index <= initial ? 1 : 0));
        if (transitions.terminal(state) && !named[state]) {
          write_state(out, model, state);
          write_state(out << ",stay,", model, state);
          out << ",1,0\n";
        }
        const std::vector<std::string> actions = model.action_names(state);
        for (const Choice choice : transitions.choices(state)) {
          for (const Offset i : transitions.row(choice)) {
            write_state(out, model, state);
            write_name(out << ',', actions[transitions.action(state, choice)]);
            write_state(out << ',', model, transitions.successors[i]);
            out << ',' << transitions.probabilities[i] << ',' << reward_of(choice, i) << '\n';
          }
        }
      });
  output.finish();
}

}  // namespace bellmax
