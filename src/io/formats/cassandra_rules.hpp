#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>

#include <bellmax/buffer.hpp>
#include <bellmax/transitions.hpp>

#include "io/formats/exchange.hpp"

// The entries of a Cassandra file. The latest one for a cell holds, and any index may be a
// wildcard, so they are kept as rules and never spread out densely.
namespace bellmax {

inline constexpr std::uint32_t wildcard = ~std::uint32_t{0};

/// T: or O: entries. A row belongs to an action and a state.
class ProbabilityRules {
 public:
  enum class Kind : std::uint8_t {
    cell,      ///< One column gets `value`.
    fill,      ///< Every column does.
    identity,  ///< The state's own column gets 1, and the others 0.
    row,       ///< The columns get `numbers`, from `first` on.
    matrix     ///< The same, from `first` plus the state's place on.
  };
  struct Rule {
    std::uint32_t action;
    State state;
    Kind kind;
    std::uint32_t column = 0;
    double value = 0;
    Offset first = 0;
    Offset order = 0;
  };

  void add(Rule rule);
  [[nodiscard]] Buffer<double>& numbers() { return numbers_; }
  [[nodiscard]] std::size_t size() const { return rules_.size(); }
  /// Call once, before `row`.
  void sort();
  /// The row's nonzero cells by rising column. Valid until the next call.
  std::span<const Edge> row(std::uint32_t action, State state, std::uint32_t columns);

 private:
  [[nodiscard]] std::span<const Rule> rules_for(std::uint32_t action, State state) const;

  Buffer<Rule> rules_;
  Buffer<double> numbers_;
  Buffer<Rule> cells_;
  Buffer<Edge> row_;
};

/// R: entries.
class RewardRules {
 public:
  /// Action, state, successor and observation.
  using Key = std::array<std::uint32_t, 4>;

  /// The reward of a matching cell is `numbers[first + sum of strides * indices]`.
  void add(const Key& key, Offset first, const Key& strides);
  [[nodiscard]] Buffer<double>& numbers() { return numbers_; }
  [[nodiscard]] bool depends_on_observation() const { return depends_on_observation_; }
  [[nodiscard]] double at(const Key& cell) const;

 private:
  struct Rule {
    Offset first;  // later rules have higher ones
    Key strides;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  // By the set of indices that are wildcards, as bits.
  std::map<unsigned, std::unordered_map<Key, Rule, Hash>> rules_;
  Buffer<double> numbers_;
  bool depends_on_observation_ = false;
};

}  // namespace bellmax
