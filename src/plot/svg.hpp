#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

namespace bellmax {

/// A picture under construction, on white, with a title.
class Svg {
 public:
  Svg(double width, double height, std::string_view title);

  /// Markup of our own; a user's words go through `text`.
  template <class... Args>
  void add(fmt::format_string<Args...> markup, Args&&... args) {
    fmt::format_to(std::back_inserter(markup_), markup, std::forward<Args>(args)...);
  }
  /// `y` is the middle of the line, and `anchor` is start, middle or end.
  void text(double x, double y, std::string_view words, std::string_view anchor = "middle",
            double size = 12, std::string_view colour = "#222");

  [[nodiscard]] std::string finish() && { return std::move(markup_) + "</svg>\n"; }

 private:
  std::string markup_;
};

}  // namespace bellmax
