#include "cli/commands.hpp"

int main(int argc, char** argv) { return bellmax::cli::run(argc, argv); }
