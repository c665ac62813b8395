#pragma once

#include <bellmax/transitions.hpp>

#include "support/numeric.hpp"

// What a family emits its rows into; see families.hpp.
namespace bellmax {

struct CountingSink {
  static constexpr bool counts_only = true;
  Offset choices = 0;
  Offset transitions = 0;
  Offset longest_row = 0;
  Offset row_start = 0;

  BELLMAX_HOST_DEVICE void add(State /*successor*/, double /*weight*/) { ++transitions; }
  BELLMAX_HOST_DEVICE void close(double /*reward*/) {
    ++choices;
    if (transitions - row_start > longest_row) longest_row = transitions - row_start;
    row_start = transitions;
  }
  BELLMAX_HOST_DEVICE void close_scaled(double reward) { close(reward); }
};

struct WritingSink {
  static constexpr bool counts_only = false;
  Offset* next_offset;
  double* next_reward;
  State* successors;
  double* probabilities;
  Offset row_start;
  Offset end = row_start;

  BELLMAX_HOST_DEVICE void add(State successor, double weight) {
    successors[end] = successor;
    probabilities[end++] = weight;
  }
  BELLMAX_HOST_DEVICE void close(double reward) {
    *next_reward++ = reward;
    *next_offset++ = row_start = end;
  }
  BELLMAX_HOST_DEVICE void close_scaled(double reward) {
    double sum = 0;
    for (Offset i = row_start; i < end; ++i) sum += probabilities[i];
    for (Offset i = row_start; i < end; ++i) probabilities[i] /= sum;
    close(reward);
  }
};

}  // namespace bellmax
