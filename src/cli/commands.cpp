#include "cli/commands.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include <fmt/core.h>

#include <bellmax/bench.hpp>
#include <bellmax/error.hpp>

#include "cli/arguments.hpp"
#include "cli/report.hpp"
#include "cli/tables.hpp"
#include "cli/terminal.hpp"
#include "support/memory.hpp"
#include "support/stopwatch.hpp"

namespace bellmax::cli {
namespace {

bool writes_model(Command command) {
  return command == Command::generate || command == Command::convert;
}

// Before any work is done that a bad path would waste.
void check_outputs(const Arguments& arguments) {
  std::vector<std::string> inputs = files_of(arguments.model, arguments.load);
  inputs.push_back(arguments.policy);
  std::vector<std::filesystem::path> taken;
  for (const std::string* path :
       {&arguments.output, &arguments.q_values, &arguments.schedule, &arguments.trajectories}) {
    if (path->empty()) continue;
    const OutputKind own =
        writes_model(arguments.command) ? OutputKind::model : OutputKind::solution;
    check_output(*path, path == &arguments.output ? own : OutputKind::table, inputs);
    const auto place = std::filesystem::weakly_canonical(std::filesystem::absolute(*path));
    if (std::ranges::count(taken, place) > 0) {
      throw InputError(*path + ": two outputs have this name");
    }
    taken.push_back(place);
    inputs.push_back(arguments.warm_start);  // which only --output may replace
  }
}

// A generated model is built where it is solved, unless an output needs its rows.
LoadOptions load_options(const Arguments& arguments) {
  LoadOptions options = arguments.load;
  const Device device = arguments.solve.device;
  options.for_gpu = arguments.command == Command::solve && arguments.q_values.empty() &&
                    (device == Device::cuda || device == Device::automatic);
  return options;
}

class Session {
 public:
  explicit Session(const Arguments& arguments)
      : arguments_(arguments),
        question_(arguments.question),
        model_(load(arguments.model, load_options(arguments))),
        options_(arguments.solve) {
    if (!arguments.warm_start.empty()) warm_start_ = load_values(model_, arguments.warm_start);
    if (arguments.policy == "uniform") {
      policy_ = Policy::uniform(model_);
    } else if (!arguments.policy.empty()) {
      policy_ = load_policy(model_, arguments.policy);
    }
    load_seconds_ = clock_.seconds();
    options_.warm_start = warm_start_;
    if (!arguments.quiet) options_.on_progress = show_progress;
  }

  Report run() {
    if (writes_model(arguments_.command)) return write_model();
    if (arguments_.command == Command::info) return report_model(model_, load_seconds_);
    options_.interrupt = stop_gently_on_signal();
    switch (arguments_.command) {
      case Command::evaluate:
        return run_evaluate();
      case Command::simulate:
        return run_simulate();
      case Command::verify:
        return report_verification(model_, verify(model_, question_, options_), load_seconds_);
      case Command::bench:
        return run_bench();
      default:
        return run_solve();
    }
  }

 private:
  Report run_solve() {
    std::optional<ScheduleWriter> schedule;
    if (!arguments_.schedule.empty()) {
      options_.on_step = [&writer = schedule.emplace(model_, arguments_.schedule)](
                             std::int64_t step, std::span<const Action> policy) {
        writer.add(step, policy);
      };
    }
    const Solution solution = solve(model_, question_, options_);
    if (!arguments_.output.empty()) save_solution(model_, solution, arguments_.output);
    if (schedule) schedule->finish();
    if (!arguments_.q_values.empty()) {
      save_action_values(model_, action_values(model_, question_, solution, options_),
                         solution.direction, arguments_.q_values);
    }
    return report_solution(model_, solution, load_seconds_);
  }

  Report run_evaluate() {
    const Solution given = std::visit(
        [&](const auto& policy) { return evaluate(model_, policy, question_, options_); }, policy_);
    Report report = report_solution(model_, given, load_seconds_);
    if (arguments_.loss) {
      const Solution optimum = solve(model_, question_, options_);
      add_loss(report, model_, loss(given, optimum), optimum);
    }
    if (!arguments_.output.empty()) save_solution(model_, given, arguments_.output);
    return report;
  }

  Status find_optimal_policy() {
    if (question_.horizon) {
      options_.on_step = [&schedule = policy_.emplace<Schedule>()](std::int64_t step,
                                                                   std::span<const Action> policy) {
        schedule.add(step, policy);
      };
    }
    const Solution solution = solve(model_, question_, options_);
    if (!question_.horizon) policy_ = Policy::deterministic(model_, solution.policy);
    return solution.status;
  }

  Report run_simulate() {
    const Status solved = arguments_.policy.empty() ? find_optimal_policy() : Status::converged;
    SimulateOptions options = arguments_.simulate;
    options.time_limit = options_.time_limit;
    options.interrupt = options_.interrupt;
    std::optional<TrajectoryWriter> trajectories;
    if (!arguments_.trajectories.empty()) {
      options.on_step = [&writer = trajectories.emplace(model_, arguments_.trajectories)](
                            const Step& step) { writer.add(step); };
    }
    Simulation simulation = std::visit(
        [&](const auto& policy) { return simulate(model_, policy, question_, options); }, policy_);
    if (trajectories) trajectories->finish();
    if (solved != Status::converged) simulation.status = solved;
    return report_simulation(simulation, load_seconds_);
  }

  Report write_model() {
    const std::vector<std::string> notes = save(model_, arguments_.output, question_.reward);
    Report report{{{"output", arguments_.output}}, {}};
    report.text = fmt::format("wrote {}: {}\n", arguments_.output, add_sizes(report, model_));
    report.json["notes"] = notes;
    for (const std::string& note : notes) std::fputs(("note: " + note + "\n").c_str(), stderr);
    return report;
  }

  void bench_device(Device device, Json& runs, Rows& rows) {
    constexpr double default_limit = 10;
    SolveOptions options = options_;
    options.device = device;
    if (std::isinf(options.time_limit)) options.time_limit = default_limit;
    const bool all = options_.algorithm == Algorithm::automatic;
    for (int i = 0; i <= static_cast<int>(Algorithm::modified_policy_iteration); ++i) {
      options.algorithm = static_cast<Algorithm>(i);
      if ((!all && options.algorithm != options_.algorithm) || *options.interrupt) continue;
      const Solution solution = solve(model_, question_, options);
      runs.push_back({{"algorithm", name(options.algorithm)},
                      {"status", name(solution.status)},
                      {"iterations", solution.iterations},
                      {"error_bound", json_number(solution.error_bound)},
                      {"seconds", solution.seconds}});
      rows.push_back({std::string(name(device)), std::string(name(options.algorithm)),
                      fmt::format("{:.3g}", solution.seconds), std::to_string(solution.iterations),
                      fmt::format("{:.1e}", solution.error_bound),
                      std::string(name(solution.status))});
    }
  }

  Report run_bench() {
    Report report;
    report.text = add_sizes(report, model_) + "\n\n";
    Rows sweeps{{"device", "seconds a sweep", "M transitions/s"}};
    Rows solves{{"device", "algorithm", "seconds", "iterations", "error bound", "status"}};
    const bool all = options_.device == Device::automatic;
    for (const Device device : all ? available_devices() : std::vector{options_.device}) {
      Json runs = Json::array();
      if (!all || device != Device::reference) bench_device(device, runs, solves);
      const double seconds = seconds_per_sweep(model_, device);
      const double rate = static_cast<double>(model_.transitions().size()) / seconds;
      sweeps.push_back({std::string(name(device)), fmt::format("{:.3g}", seconds),
                        fmt::format("{:.0f}", rate / 1e6)});
      report.json["devices"][std::string(name(device))] = {
          {"seconds_per_sweep", seconds}, {"transitions_per_second", rate}, {"runs", runs}};
    }
    report.text += align(sweeps, "<>>") + "\n" + align(solves, "<<>>><");
    return report;
  }

  Stopwatch clock_;
  const Arguments& arguments_;
  const Question& question_;
  Model model_;
  SolveOptions options_;
  Buffer<double> warm_start_;
  std::variant<Policy, Schedule> policy_;
  double load_seconds_ = 0;
};

int complain(const char* message, int exit_code) {
  clear_progress();
  std::fprintf(stderr, "bellmax: %s\n", message);
  return exit_code;
}

}  // namespace

int run(int argc, const char* const* argv) {
  constexpr int bad_input = 2;
  constexpr int no_resources = 4;
  try {
    keep_freed_memory();
    handle_signals();
    const std::optional<Arguments> arguments = parse_arguments(argc, argv);
    if (!arguments) return 0;
    if (arguments->solve.threads != 0) set_threads(arguments->solve.threads);
    if (arguments->solve.device == Device::cuda) require_gpu();
    check_outputs(*arguments);
    const Report report = Session(*arguments).run();
    if (arguments->json) {
      print(report.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
    } else if (!arguments->quiet) {
      print(report.text);
    }
    return report.exit_code;
  } catch (const ResourceError& error) {
    return complain(error.what(), no_resources);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", no_resources);
  } catch (const std::exception& error) {
    return complain(error.what(), bad_input);
  }
}

}  // namespace bellmax::cli
