#include "solvers/ordering.hpp"

#include <vector>

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "support/parallel.hpp"

namespace bellmax {

Buffer<State> minimum_degree_order(const Transitions& model, std::span<const Action> policy) {
  std::vector<Eigen::Triplet<float>> edges;
  for (const State state : model.states()) {
    edges.emplace_back(state, state, 1);
    if (model.terminal(state)) continue;
    for (const State next : model.successors_of(model.choice(state, policy[state]))) {
      if (!model.terminal(next)) edges.emplace_back(state, next, 1);
    }
  }
  Eigen::SparseMatrix<float> pattern(model.state_count(), model.state_count());
  pattern.setFromTriplets(edges.begin(), edges.end());
  Eigen::AMDOrdering<int>::PermutationType order;
  Eigen::AMDOrdering<int>()(pattern, order);
  return tabulate(model.state_count(),
                  [&](State position) { return static_cast<State>(order.indices()[position]); });
}

}  // namespace bellmax
