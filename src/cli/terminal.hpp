#pragma once

#include <atomic>
#include <string_view>

#include <bellmax/solve.hpp>

namespace bellmax::cli {

/// Makes SIGINT, SIGTERM and SIGHUP delete unfinished files before they end the process. The first
/// SIGUSR1 only ever asks the run to stop.
void handle_signals();

/// From now on the first such signal only sets the returned flag; a second one ends the process.
const std::atomic<bool>* stop_gently_on_signal();

/// Rewrites one line of standard error, if that is a terminal.
void show_progress(const Progress& progress);
void clear_progress();

/// Throws InputError if standard output cannot take it.
void print(std::string_view text);

}  // namespace bellmax::cli
