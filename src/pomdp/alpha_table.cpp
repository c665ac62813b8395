#include "pomdp/alpha_table.hpp"

#include <ranges>

#include "support/text.hpp"

namespace bellmax {
namespace {

constexpr std::uint32_t lanes = AlphaTable::lanes;

BELLMAX_WIDEST_VECTORS AlphaTable::Best scan_blocks(const double* items, State states,
                                                    std::uint32_t first, std::uint32_t last,
                                                    const Belief& belief) {
  AlphaTable::Best best;
  for (std::uint32_t start = first / lanes * lanes; start < last; start += lanes) {
    const double* block = items + std::size_t{start} * states;
    double sums[lanes]{};
    for (std::size_t i = 0; i < belief.states.size(); ++i) {
      const double* row = block + std::size_t{belief.states[i]} * lanes;
      const double weight = belief.weights[i];
#pragma GCC unroll 32
      for (std::uint32_t lane = 0; lane < lanes; ++lane) sums[lane] += weight * row[lane];
    }
    for (std::uint32_t lane = 0; lane < std::min(lanes, last - start); ++lane) {
      if (sums[lane] > best.value) [[unlikely]] {
        best = {sums[lane], start + lane};
      }
    }
  }
  return best;
}

}  // namespace

void AlphaTable::add(std::span<const double> vector) {
  const std::size_t block = std::size_t{size_} / lanes * lanes * states_;
  items_.resize(block + std::size_t{lanes} * states_, 0.0);
  for (State state = 0; state < states_; ++state)
    items_[block + std::size_t{state} * lanes + size_ % lanes] = vector[state];
  ++size_;
}

AlphaTable::Best AlphaTable::best(const Belief& belief, std::uint32_t first) const {
  return scan_blocks(items_.data(), states_, first, size_, belief);
}

Action AlphaPolicy::action(std::span<const double> belief) const {
  if (size() == 0 || vectors.size() != size() * belief.size())
    fail("the policy is not for {} states", belief.size());
  const Belief sparse = Belief::of(belief);
  const auto worth = [&](std::size_t index) { return sparse.dot(vector(index).data()); };
  return actions[std::ranges::max(std::views::iota(std::size_t{0}, size()), {}, worth)];
}

}  // namespace bellmax
