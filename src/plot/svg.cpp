#include "plot/svg.hpp"

namespace bellmax {

Svg::Svg(double width, double height, std::string_view title) {
  add(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
      R"(viewBox="0 0 {0:.0f} {1:.0f}" font-family="sans-serif">)"
      "\n"
      R"(<rect width="100%" height="100%" fill="white"/>)"
      "\n",
      width, height);
  text(width / 2, 18, title, "middle", 14);
}

void Svg::text(double x, double y, std::string_view words, std::string_view anchor, double size,
               std::string_view colour) {
  add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="{:.3g}" fill="{}">)", x,
      y + 0.35 * size, anchor, size, colour);
  for (const char c : words) {
    if (c == '<' || c == '>' || c == '&') {
      add("&#{};", int{c});
    } else {
      markup_ += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  markup_ += "</text>\n";
}

}  // namespace bellmax
