#include "interrupt.hpp"

#include <unistd.h>

namespace bellmax::python {
namespace {

std::atomic<bool> pressed = false;
struct sigaction pythons_own;

void on_interrupt(int number) {
  pressed = true;
  pythons_own.sa_handler(number);
}

}  // namespace

InterruptWatch::InterruptWatch() {
  struct sigaction present{};
  if (gettid() != getpid() || sigaction(SIGINT, nullptr, &present) != 0) return;
  watches_ = present.sa_handler != SIG_IGN && present.sa_handler != SIG_DFL &&
             (present.sa_flags & SA_SIGINFO) == 0;
  installed_ = watches_ && present.sa_handler != on_interrupt;  // a callback may solve too
  if (!installed_) return;
  pressed = false;
  pythons_own = present;
  present.sa_handler = on_interrupt;
  sigaction(SIGINT, &present, nullptr);
}

InterruptWatch::~InterruptWatch() {
  if (installed_) sigaction(SIGINT, &pythons_own, nullptr);
}

const std::atomic<bool>* InterruptWatch::flag() const { return watches_ ? &pressed : nullptr; }

}  // namespace bellmax::python
