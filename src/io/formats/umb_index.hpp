#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <bellmax/model.hpp>

namespace bellmax {

/// What we use of a UMB archive's index.json.
struct UmbIndex {
  /// A double, or a signed numerator and an unsigned denominator of half the size each.
  struct NumberType {
    bool rational = false;
    std::size_t bytes = 8;
  };
  struct Annotation {
    std::string id;
    std::string name;
    NumberType type;
    std::vector<std::string> applies_to;
    /// The own annotation of the same id holds the rewards per transition, which Storm cannot
    /// read; this one holds their means.
    bool detailed = false;
  };

  std::uint64_t states = 0;
  std::uint64_t initial_states = 0;
  std::uint64_t choices = 0;
  std::uint64_t branches = 0;
  std::uint64_t actions = 0;
  bool has_observations = false;
  NumberType probability_type;
  std::vector<Annotation> labels;
  std::vector<Annotation> rewards;

  // The project's own additions: `file-data.parameters`, and the annotations in `own_folder`.
  static constexpr std::string_view own_folder = "annotations/bellmax/";
  /// Not an annotation, since Storm refuses those that hold strings.
  static constexpr std::string_view names_folder = "bellmax/state-names/";
  std::optional<double> discount;
  std::optional<Direction> direction = Direction::maximize;
  std::uint32_t grid_rows = 0;  ///< If positive, `cell` gives each state's place.
  std::uint32_t grid_columns = 0;
  bool has_state_names = false;  ///< In `names_folder`.
  bool has_start = false;        ///< `start` gives each state's start probability.
  bool has_terminals = false;    ///< `terminal` marks the states whose one choice is only padding.

  /// Fails, naming its kind, for a model that is not a plain MDP or Markov chain.
  static UmbIndex parse(std::string_view text, const std::string& path);
  [[nodiscard]] std::string to_json() const;
};

}  // namespace bellmax
