#pragma once

#include <span>

#include "graph/graph.hpp"

namespace bellmax {

/// Adds to `set` the states from which the `usable` choices (all, if it is empty) can reach it.
/// Where `policy` is given, each added state gets an action that may take it a step closer.
void add_possible(Graph& graph, Mask& set, std::span<const bool> usable = {},
                  std::span<Action> policy = {});

/// Adds to `set` the states from which every policy of `usable` choices may reach it, and
/// removes from `usable` the choices that may enter it. States without usable choices stay out.
void add_unavoidable(Graph& graph, Mask& set, Mask& usable);

/// Removes from `usable` the choices after which no policy of the others can go on for ever.
void keep_staying(Graph& graph, Mask& usable);

/// The states from which a policy of `usable` choices reaches `goal` with probability 1.
/// `policy` gets one such, and `usable` keeps only the choices that stay among these states.
/// `possible`, if given, gets the states that can reach `goal` at all.
Mask surely_reaching(Graph& graph, const Mask& goal, Mask& usable, std::span<Action> policy,
                     Mask* possible = nullptr);

}  // namespace bellmax
