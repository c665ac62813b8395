#include "graph/components.hpp"

#include <algorithm>

namespace bellmax {

ComponentFinder::ComponentFinder(const Transitions& graph, std::span<const bool> usable)
    : graph_(graph), usable_(usable), low_(graph.state_count(), unseen) {}

void ComponentFinder::forget(std::span<const State> states) {
  for (const State state : states) low_[state] = unseen;
}

inline void ComponentFinder::enter(State state) {
  low_[state] = ++count_;
  const Indices<Offset> edges = graph_.rows(state);
  path_.push_back({edges.first, edges.last, graph_.choices(state).first, state, count_});
}

// Follows the frame's edges up to one whose end is unseen, which stays the next edge.
inline State ComponentFinder::next_unseen(Frame& frame) {
  State low = low_[frame.state];
  const auto scan = [&](Offset last) {
    for (Offset edge = frame.edge; edge < last; ++edge) {
      const State next = graph_.successors[edge];
      if (low_[next] == unseen) {
        frame.edge = edge;
        return next;
      }
      low = std::min(low, low_[next]);
    }
    return no_state;
  };
  State next = no_state;
  if (usable_.empty()) {
    next = scan(frame.last_edge);
  } else {
    for (const Choice last = graph_.choices(frame.state).last; frame.choice < last;
         ++frame.choice) {
      if (!usable_[frame.choice]) continue;
      frame.edge = std::max(frame.edge, graph_.row(frame.choice).first);
      next = scan(graph_.row(frame.choice).last);
      if (next != no_state) break;
    }
  }
  low_[frame.state] = low;
  return next;
}

void ComponentFinder::search(State root, Groups& found) {
  if (low_[root] != unseen) return;
  count_ = 0;
  enter(root);
  while (!path_.empty()) {
    if (const State next = next_unseen(path_.back()); next != no_state) {
      enter(next);
      continue;
    }
    const Frame done = path_.back();
    path_.pop_back();
    if (low_[done.state] == done.number &&
        (waiting_.empty() || low_[waiting_.back()] < done.number)) {
      low_[done.state] = settled;
      found.members.push_back(done.state);
      found.close();
      continue;
    }
    waiting_.push_back(done.state);
    if (low_[done.state] != done.number) continue;
    std::size_t first = waiting_.size() - 1;
    while (first > 0 && low_[waiting_[first - 1]] >= done.number) --first;
    for (std::size_t i = first; i < waiting_.size(); ++i) {
      low_[waiting_[i]] = settled;
      found.members.push_back(waiting_[i]);
    }
    waiting_.resize(first);
    found.close();
  }
}

Groups strong_components(const Transitions& graph, std::span<const bool> usable) {
  Groups found;
  found.members.reserve(graph.state_count());
  found.offsets.reserve(graph.state_count() + std::size_t{1});
  ComponentFinder finder(graph, usable);
  for (const State state : graph.states()) finder.search(state, found);
  return found;
}

}  // namespace bellmax
