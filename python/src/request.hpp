#pragma once

#include <bellmax/solve.hpp>

#include "interrupt.hpp"

namespace bellmax::python {

/// A question and the options of its run.
struct Request {
  Question question;
  SolveOptions options;
  Buffer<double> warm_start;

  /// Returns `work(question, options)`.
  template <class Work>
  auto run(const Work& work) const {
    SolveOptions own = options;
    own.warm_start = warm_start;
    return interruptibly(std::move(own),
                         [&](SolveOptions& given) { return work(question, given); });
  }
};

}  // namespace bellmax::python
