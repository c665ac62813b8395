#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <bellmax/model.hpp>

namespace [[gnu::visibility("default")]] bellmax {

enum class Objective : std::uint8_t { discounted, total, reach, reach_reward, average, horizon };

/// What to optimise. Whatever is left empty comes from the model.
struct Question {
  std::optional<Objective> objective;
  std::optional<Direction> direction;
  std::optional<double> discount;       ///< In [0, 1]; 1 means total reward.
  std::optional<std::int64_t> horizon;  ///< Implies `Objective::horizon`.
  std::string target;                   ///< Labels or state names, with ! & | ( ) and quotes.
  std::string avoid;                    ///< States that must not be passed on the way to `target`.
  std::string reward;                   ///< Which reward, where the model has several.
  std::string initial;                  ///< A state to start from instead of the model's own.
  bool fully_observable = false;        ///< Accept a POMDP, and ignore its observations.
};

[[nodiscard]] std::string_view name(Objective objective);

}  // namespace bellmax
