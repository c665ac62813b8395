#include "solvers/run.hpp"

#include <algorithm>

#include "backend/cpu/cpu.hpp"
#include "backend/cuda.hpp"
#include "backend/plan/survey.hpp"
#include "reference/reference.hpp"
#include "support/memory.hpp"
#include "support/ranks.hpp"
#include "support/text.hpp"

namespace bellmax {
namespace {

std::string lack_of_room(const CudaPlan& plan, double room) {
  return fmt::format("the model needs {} of GPU memory, but only {} is free",
                     format_bytes(plan.memory_bytes()), format_bytes(room));
}

}  // namespace

void require_gpu() {
  if (const CudaStatus status = cuda_status(); !status.problem.empty()) {
    throw ResourceError("no usable GPU: " + status.problem);
  }
}

Run::Run(const SolveOptions& options)
    : options_(options), used_cuda_(options.device == Device::cuda) {
  if (used_cuda_) require_gpu();
}

std::optional<CudaPlan> Run::plan_for_gpu(const Equation& equation) {
  const bool automatic = options_.device == Device::automatic;
  if (!automatic && options_.device != Device::cuda) return std::nullopt;
  // A model may fall into thousands of small parts, and each would cost a GPU milliseconds to set
  // up.
  constexpr int most_small_parts = 16;
  if (equation.counts().transitions < least_for_gpu &&
      (automatic || ++small_parts_ > most_small_parts)) {
    return std::nullopt;
  }
  const CudaStatus status = cuda_status();
  why_cpu_ = status.problem;
  if (!status.problem.empty()) return std::nullopt;
  const auto room = static_cast<double>(status.free_bytes);
  const CudaPlan plan = plan_for_cuda(survey_of(equation), room);
  if (plan.memory_bytes() <= room) return plan;
  why_cpu_ = lack_of_room(plan, room);
  if (!automatic) throw ResourceError(why_cpu_);
  return std::nullopt;
}

std::unique_ptr<Backend> Run::make_backend(const Equation& equation) {
  if (equation.transitions.halo == nullptr) return make_local_backend(equation);
  return make_distributed_backend(equation, std::bind_front(&Run::make_local_backend, this),
                                  traffic_);
}

std::unique_ptr<Backend> Run::make_local_backend(const Equation& equation) {
  if (options_.device == Device::reference) return make_reference_backend(equation);
  if (const std::optional<CudaPlan> plan = plan_for_gpu(equation)) {
    const Stopwatch clock;
    try {
      std::unique_ptr<Backend> backend = make_cuda_backend(equation, *plan);
      if (equation.unbuilt != nullptr) building_seconds_ += clock.seconds();
      used_cuda_ = true;
      return backend;
    } catch (const ResourceError& error) {
      // The plan rests on a sample, and other programs take memory too.
      if (options_.device == Device::cuda) throw;
      why_cpu_ = error.what();
    }
  }
  if (equation.unbuilt != nullptr) throw ResourceError(why_cpu_);
  return make_cpu_backend(equation);
}

void Run::spend(Algorithm algorithm, double work, std::int64_t iterations, double transitions) {
  work = ranks::max(work);  // so that all ranks decide alike
  work_ += work;
  work_by_algorithm_[static_cast<std::size_t>(algorithm)] += work;
  iterations_ += iterations;
  transitions_ += transitions;
  if (work_ >= next_poll_) poll();
}

void Run::poll() {
  constexpr double work_between_polls = 1e5;
  constexpr double seconds_between_reports = 0.2;
  next_poll_ = work_ + work_between_polls;
  const double seconds = clock_.seconds();
  if (!stop_ && ranks::any(options_.interrupt != nullptr && *options_.interrupt))
    stop_ = Status::interrupted;
  if (!stop_ && ranks::any(seconds >= options_.time_limit)) stop_ = Status::time_limit;
  snapshot_due_ =
      options_.on_snapshot && ranks::any(seconds >= last_snapshot_ + options_.snapshot_every);
  if (!reports_ || !options_.on_progress || seconds < next_report_ + seconds_between_reports)
    return;
  next_report_ = seconds;
  options_.on_progress(
      {seconds, iterations_, error_bound_, transitions_ / seconds, remaining_ * seconds / work_});
}

// Only a tenth less makes a milestone, which keeps them few.
void Run::note_bound(double error_bound) {
  error_bound_ = error_bound;
  if (error_bound < (history_.empty() ? infinity : 0.9 * history_.back().error_bound)) {
    history_.push_back({clock_.seconds() - building_seconds_, error_bound});
  }
}

void Run::note_snapshot() {
  last_snapshot_ = clock_.seconds();
  snapshot_due_ = false;
}

void Run::grant_grace(double work) {
  if (grace_end_ == 0) grace_end_ = work_ + work;
}

Run Run::branch() const {
  Run branch = *this;
  branch.reports_ = false;
  branch.history_ = {};
  branch.work_by_algorithm_ = {};
  branch.iterations_ = 0;
  branch.transitions_ = 0;
  return branch;
}

void Run::join(const Run& branch, double share) {
  used_cuda_ = used_cuda_ || branch.used_cuda_;
  if (!stop_) stop_ = branch.stop_;
  for (std::size_t i = 0; i < work_by_algorithm_.size(); ++i) {
    spend(static_cast<Algorithm>(i), share * branch.work_by_algorithm_[i]);
  }
  spend(Algorithm::automatic, 0, branch.iterations_, branch.transitions_);
}

void Run::describe(Solution& solution) const {
  solution.device = options_.device == Device::reference ? Device::reference
                    : used_cuda_                         ? Device::cuda
                                                         : Device::cpu;
  // Entry 0, `automatic`, holds the work that belongs to no algorithm.
  const auto* busiest = std::max_element(work_by_algorithm_.begin() + 1, work_by_algorithm_.end());
  solution.algorithm = options_.algorithm == Algorithm::automatic
                           ? static_cast<Algorithm>(busiest - work_by_algorithm_.begin())
                           : options_.algorithm;
  solution.iterations = iterations_;
  solution.seconds = clock_.seconds() - building_seconds_;
  solution.history = history_;
  solution.history.push_back({solution.seconds, solution.error_bound});
  solution.ranks = ranks::count();
  solution.exchanged_bytes = static_cast<double>(ranks::sum(traffic_.bytes)) /
                             larger(1, static_cast<double>(traffic_.sweeps));
  solution.building_seconds = building_seconds_;
  if (options_.device == Device::automatic && !used_cuda_) {
    solution.why_cpu = why_cpu_.empty() ? "too little work for a GPU" : why_cpu_;
  }
}

}  // namespace bellmax
