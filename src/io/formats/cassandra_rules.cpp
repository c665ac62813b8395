#include "io/formats/cassandra_rules.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

namespace bellmax {

void ProbabilityRules::add(Rule rule) {
  rule.order = rules_.size() + 1;
  rules_.push_back(rule);
}

void ProbabilityRules::sort() {
  std::ranges::sort(rules_, {},
                    [](const Rule& r) { return std::tuple(r.action, r.state, r.order); });
}

std::span<const ProbabilityRules::Rule> ProbabilityRules::rules_for(std::uint32_t action,
                                                                    State state) const {
  return std::ranges::equal_range(rules_, std::pair(action, state), {},
                                  [](const Rule& r) { return std::pair(r.action, r.state); });
}

std::span<const Edge> ProbabilityRules::row(std::uint32_t action, State state,
                                            std::uint32_t columns) {
  // The latest rule for the whole row, and then the single cells that came after it.
  Rule base{action, state, Kind::fill};
  cells_.clear();
  for (const auto rules : {rules_for(action, state), rules_for(action, wildcard),
                           rules_for(wildcard, state), rules_for(wildcard, wildcard)}) {
    for (auto rule = rules.rbegin(); rule != rules.rend() && rule->order > base.order; ++rule) {
      if (rule->kind == Kind::cell) {
        cells_.push_back(*rule);
      } else {
        base = *rule;
      }
    }
  }
  const auto from_base = [&](std::uint32_t column, double value) {
    if (value != 0) cells_.push_back({action, state, Kind::cell, column, value, 0, base.order});
  };
  if (base.kind == Kind::identity) {
    from_base(state, 1);
  } else if (base.kind != Kind::fill || base.value != 0) {
    const Offset first = base.first + (base.kind == Kind::matrix ? Offset{state} * columns : 0);
    for (std::uint32_t column = 0; column < columns; ++column) {
      from_base(column, base.kind == Kind::fill ? base.value : numbers_[first + column]);
    }
  }
  std::ranges::sort(cells_, {}, [](const Rule& r) { return std::pair(r.column, r.order); });
  row_.clear();
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const bool latest = i + 1 == cells_.size() || cells_[i + 1].column != cells_[i].column;
    if (latest && cells_[i].order >= base.order && cells_[i].value != 0) {
      row_.push_back({cells_[i].column, cells_[i].value});
    }
  }
  return row_;
}

std::size_t RewardRules::Hash::operator()(const Key& key) const {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(key.data()), sizeof key});
}

void RewardRules::add(const Key& key, Offset first, const Key& strides) {
  unsigned wildcards = 0;
  for (unsigned i = 0; i < key.size(); ++i) wildcards |= key[i] == wildcard ? 1U << i : 0;
  rules_[wildcards][key] = {first, strides};
  depends_on_observation_ = depends_on_observation_ || key[3] != wildcard || strides[3] != 0;
}

double RewardRules::at(const Key& cell) const {
  const Rule* latest = nullptr;
  for (const auto& [wildcards, rules] : rules_) {
    Key key = cell;
    for (unsigned i = 0; i < key.size(); ++i) {
      if ((wildcards >> i & 1U) != 0) key[i] = wildcard;
    }
    const auto found = rules.find(key);
    if (found != rules.end() && (latest == nullptr || found->second.first > latest->first)) {
      latest = &found->second;
    }
  }
  if (latest == nullptr) return 0;
  Offset at = latest->first;
  for (std::size_t i = 0; i < cell.size(); ++i) at += Offset{latest->strides[i]} * cell[i];
  return numbers_[at];
}

}  // namespace bellmax
