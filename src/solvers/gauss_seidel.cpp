#include "solvers/sweeper.hpp"
#include "support/parallel.hpp"

namespace bellmax {
namespace {

// From below, the first good news that reaches a state wins at once. From above, a state clings
// to its neighbours' stale promises, which fade only by one reward a sweep.
Buffer<double> pessimistic_values(const Equation& equation, std::span<const double> rewards) {
  const Transitions& model = equation.transitions;
  const double worst_loss = parallel_max(model.state_count(), [&](State state) {
    double best = model.terminal(state) ? 0 : -infinity;
    for (const Choice choice : model.choices(state)) best = larger(best, rewards[choice]);
    return -best;
  });
  const double steps = equation.discount < 1 ? 1 / (1 - equation.discount) : model.state_count();
  const double worst = -smaller(worst_loss * steps, 1e300);
  return tabulate(model.state_count(), [&](State s) { return model.terminal(s) ? 0 : worst; });
}

class InPlace : public Sweeper {
 public:
  InPlace(const Equation& equation, Run& run) : Sweeper(equation, run, Algorithm::gauss_seidel) {}

 protected:
  void begin(std::span<const double> guess) override {
    if (guess.empty() && equation().may_loop) {
      backend().set_values(pessimistic_values(equation(), rewards()));
    } else {
      backend().set_values(guess);
    }
  }
};

// Sweeps in both directions, since the numbering may run either way, and checks by a backup.
class GaussSeidel final : public InPlace {
 public:
  using InPlace::InPlace;

 private:
  Change round(const Goal& goal) override {
    bool done = false;
    for (std::int64_t pairs = 2 + sweep_count() / 32; pairs > 0 && !done; --pairs) {
      done = goal.ends(sweep(Sweep::backward, goal, 1).last) ||
             goal.ends(sweep(Sweep::forward, goal, 1).last) || out_of_work();
    }
    return sweep(Sweep::backup, goal, 1).last;
  }
};

class OrderedGaussSeidel final : public InPlace {
 public:
  using InPlace::InPlace;

 private:
  Change round(const Goal& goal) override {
    return sweep(Sweep::forward, goal, 2 + sweep_count() / 16).last;
  }
};

}  // namespace

std::unique_ptr<Sweeper> make_gauss_seidel(const Equation& equation, Run& run) {
  return std::make_unique<GaussSeidel>(equation, run);
}

std::unique_ptr<Sweeper> make_ordered_gauss_seidel(const Equation& equation, Run& run) {
  return std::make_unique<OrderedGaussSeidel>(equation, run);
}

}  // namespace bellmax
