#include "plot/chart.hpp"

#include <array>
#include <cmath>

#include "plot/svg.hpp"
#include "support/numeric.hpp"

namespace bellmax {
namespace {

// From `low` to `high` in a few round steps, drawn from `from` to `to`.
struct Axis {
  Axis(double least, double most, double least_step, double start, double end)
      : from(start), to(end) {
    if (least > most) least = most = 0;
    const double rough = larger(larger(most / 6 - least / 6, least_step), 1e-9 * magnitude(most));
    const double unit = std::pow(10, std::floor(std::log10(rough)));
    step = unit * (rough <= unit ? 1 : rough <= 2 * unit ? 2 : rough <= 5 * unit ? 5 : 10);
    low = step * std::floor(least / step);
    steps = static_cast<int>(larger(1, std::ceil(most / step - low / step)));
  }

  [[nodiscard]] double place(double value) const {
    return from + (to - from) * (value - low) / step / steps;
  }
  [[nodiscard]] double tick(int i) const { return std::round(low / step + i) * step + 0; }

  double from;
  double to;
  double step;
  double low;
  int steps;
};

}  // namespace

std::string draw_chart(const std::string& title, std::vector<Series> lines, Scale scale) {
  constexpr std::array colours{"#1f62a8", "#d1600f"};
  const bool logarithmic = scale == Scale::logarithmic;
  double least = infinity;
  double most = -infinity;
  double latest = 0;
  for (Series& line : lines) {
    for (std::size_t i = 0; i < line.values.size(); ++i) {
      double& value = line.values[i] = logarithmic ? std::log10(line.values[i]) : line.values[i];
      latest = larger(latest, line.seconds[i]);
      if (!std::isfinite(value)) continue;
      least = smaller(least, value);
      most = larger(most, value);
    }
  }
  const Axis x(0, latest, 1e-6, 80, 610);
  const Axis y(least, most, logarithmic ? 1 : 1e-9, 340, 60);
  Svg svg(640, 390, title);
  for (int i = 0; i <= y.steps; ++i) {
    const double at = y.place(y.tick(i));
    svg.add("<path d=\"M{} {:.1f}H{}\" stroke=\"#ddd\"/>\n", x.from, at, x.to);
    svg.text(x.from - 8, at, fmt::format("{}{:.10g}", logarithmic ? "1e" : "", y.tick(i)), "end");
  }
  for (int i = 0; i <= x.steps; ++i) {
    const double at = x.place(x.tick(i));
    svg.add("<path d=\"M{:.1f} {}v5\" stroke=\"#888\"/>\n", at, y.from);
    svg.text(at, y.from + 15, fmt::format("{:.6g}", x.tick(i)));
  }
  svg.text(x.from / 2 + x.to / 2, y.from + 35, "seconds");
  for (std::size_t k = 0; k < lines.size(); ++k) {
    const char* colour = colours.at(k);
    std::string path;
    for (std::size_t i = 0; i < lines[k].values.size(); ++i) {
      if (!std::isfinite(lines[k].values[i])) continue;
      const double across = x.place(lines[k].seconds[i]);
      const double up = y.place(lines[k].values[i]);
      path += path.empty() ? fmt::format("M{:.1f} {:.1f}", across, up)
                           : fmt::format("H{:.1f}V{:.1f}", across, up);
      if (lines[k].values.size() > 40) continue;
      svg.add("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"2.5\" fill=\"{}\"/>\n", across, up, colour);
    }
    svg.add("<path d=\"{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"2\"/>\n", path, colour);
    svg.text(k == 0 ? x.from : x.to, 44, lines[k].name, k == 0 ? "start" : "end", 12, colour);
  }
  return std::move(svg).finish();
}

}  // namespace bellmax
