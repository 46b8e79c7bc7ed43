// Traces, densities and pairs as SVG, alone or in a page of HTML.
#include "libraries/io/text.hpp"
#include "libraries/prob/analysis/mixing.hpp"

#include <set>
#include <sstream>

namespace cotan::prob {
namespace {

constexpr double page_width = 960, margin = 56, panel_height = 90, panel_gap = 46;
constexpr std::size_t most_default_series = 24, most_points = 1000;

std::string_view colour_of(std::size_t chain) {
  constexpr std::string_view colours[] = {"#0072b2", "#e69f00", "#009e73",
                                          "#cc79a7", "#56b4e9", "#777777"};
  return colours[chain % std::size(colours)];
}

std::string escaped(std::string_view given) {
  std::string text;
  for (const char c : impl::printable(detail::files::as_utf8(std::string(given))))
    text += std::string_view("<>&\"'").find(c) == std::string_view::npos
                ? std::string(1, c)
                : fmt::format("&#{};", int{c});
  return text;
}

struct Range {
  double low, high;

  static Range of(const impl::Vector& values) {
    Range range{impl::infinity, -impl::infinity};
    for (const double x : values)
      if (std::isfinite(x)) range = {std::min(range.low, x), std::max(range.high, x)};
    if (range.low > range.high) return {0, 1};
    const double pad = range.low < range.high ? (range.high / 2 - range.low / 2) / 16
                                              : std::max(0.5, std::abs(range.low) / 100);
    return {range.low - pad, range.high + pad};
  }
  [[nodiscard]] double share(double x) const { return (x / 2 - low / 2) / (high / 2 - low / 2); }

  struct Tick {
    double at;
    std::string label;

    // A long label must still fit in the margin.
    [[nodiscard]] std::size_t font_size() const {
      return std::min<std::size_t>(11, 80 / label.size());
    }
  };
  // At round numbers.
  [[nodiscard]] std::vector<Tick> ticks(double most) const {
    const double least = (high - low) / most, power = std::pow(10, std::floor(std::log10(least)));
    const double step = power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    std::vector<Tick> values;
    for (double i = std::ceil(low / step); i * step <= high && values.size() < 10; ++i)
      values.push_back({i * step, fmt::format("{:.{}g}", i * step + 0.0,
                                              impl::digits_to_show(i * step, step, 6))});
    return values;
  }
};

class Panel {
 public:
  struct Box {
    double left, top, width, height;
  };

  Panel(std::string& svg, Box box, Range across, Range up)
      : svg_(svg), box_(box), across_(across), up_(up) {
    add(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="none" stroke="#bbb"/>)",
        box.left, box.top, box.width, box.height);
  }

  void title(std::string_view text) {
    add(R"(<text x="{:.1f}" y="{:.1f}" font-weight="bold">{}</text>)", box_.left, box_.top - 5,
        escaped(text));
  }
  void mark_across() {
    for (const Range::Tick& tick : across_.ticks(box_.width / 50))
      add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="middle" font-size="{}">{}</text>)",
          to_x(tick.at), box_.top + box_.height + 13, tick.font_size(), tick.label);
  }
  void mark_up() {
    for (const Range::Tick& tick : up_.ticks(4))
      add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="end" font-size="{}">{}</text>)",
          box_.left - 4, to_y(tick.at) + 4, tick.font_size(), tick.label);
  }

  using Points = std::vector<std::pair<double, double>>;
  /// It is broken where a value is not finite.
  void line(const Points& points, std::string_view colour, double width) {
    std::string path;
    bool is_down = false;
    for (const auto& [x, y] : points)
      if (const bool was_down = std::exchange(is_down, std::isfinite(y)); is_down)
        path += fmt::format("{}{:.1f} {:.1f}", was_down ? 'L' : 'M', to_x(x), to_y(y));
    add(R"(<path d="{}" fill="none" stroke="{}" stroke-width="{}" opacity="0.75"/>)", path, colour,
        width);
  }
  void dots(const Points& points, std::string_view colour, double size, double opacity) {
    std::string path;
    for (const auto& [x, y] : points)
      if (std::isfinite(x) && std::isfinite(y))
        path += fmt::format("M{:.1f} {:.1f}h0", to_x(x), to_y(y));
    add(R"(<path d="{}" stroke="{}" stroke-width="{}" stroke-linecap="round" opacity="{}"/>)", path,
        colour, size, opacity);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    svg_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }
  [[nodiscard]] double to_x(double x) const { return box_.left + box_.width * across_.share(x); }
  [[nodiscard]] double to_y(double y) const { return box_.top + box_.height * (1 - up_.share(y)); }

  std::string& svg_;
  Box box_;
  Range across_, up_;
};

// A histogram, smoothed by a normal kernel of Silverman's width, which is reflected at the ends.
Panel::Points density_of(std::span<const double> chain, Range range) {
  constexpr int bins = 200;
  impl::Vector positions;
  for (const double x : chain)
    if (std::isfinite(x)) positions.push_back(range.share(x) * bins);
  if (positions.empty()) return {};
  std::ranges::sort(positions);
  const auto count = static_cast<double>(positions.size());
  const double width = std::max(
      1.0, 0.67 * (impl::quantile_of(positions, 0.75) - impl::quantile_of(positions, 0.25)) /
               std::pow(count, 0.2));
  impl::Vector heights(bins + 1);
  for (const double position : positions)
    heights[static_cast<std::size_t>(std::clamp(position + 0.5, 0.0, double{bins}))] += 1 / count;
  const double first = std::floor(positions.front() + 0.5),
               last = std::floor(positions.back() + 0.5);
  Panel::Points points;
  for (double at = first; at <= last; ++at) {
    double total = 0;
    for (double bin = first; bin <= last; ++bin)
      for (const double image : {bin, 2 * first - 1 - bin, 2 * last + 1 - bin})
        total += heights[static_cast<std::size_t>(std::clamp(bin, 0.0, double{bins}))] *
                 std::exp(-std::pow((at - image) / width, 2) / 2);
    points.emplace_back(std::lerp(range.low, range.high, at / bins), total / width);
  }
  return points;
}

// The share of each whole number, as the outline of a bar. Smoothing would fill the gaps.
Panel::Points masses_of(std::span<const double> chain, Range range) {
  std::map<double, double> shares;
  for (const double x : chain)
    if (std::isfinite(x)) shares[x] += 1 / static_cast<double>(chain.size());
  const double half = std::min(0.4, (range.high - range.low) / 40);
  Panel::Points points;
  for (const auto& [x, share] : shares)
    points.insert(points.end(),
                  {{x - half, 0}, {x - half, share}, {x + half, share}, {x + half, 0}});
  return points;
}

void draw_series(std::string& svg, const impl::Series& series, const impl::Vector& divergent,
                 double top) {
  constexpr double density_width = 280;
  const Range range = Range::of(series.values);
  const std::size_t length = series.length(), stride = (length + most_points - 1) / most_points;
  const bool is_discrete =
      range.high - range.low < 50 &&
      std::ranges::none_of(series.values, [](double x) { return x > std::floor(x); });
  std::vector<Panel::Points> densities;
  double peak = 1e-300;
  for (std::size_t chain = 0; chain < series.chains; ++chain)
    for (const auto& point : densities.emplace_back((is_discrete ? masses_of : density_of)(
             std::span(series.values).subspan(chain * length, length), range)))
      peak = std::max(peak, point.second);

  Panel density(svg, {margin, top, density_width, panel_height}, range, {0, 1.05 * peak});
  Panel trace(
      svg,
      {2 * margin + density_width, top, page_width - 2.5 * margin - density_width, panel_height},
      {0, static_cast<double>(length)}, range);
  density.title(series.name);
  density.mark_across();
  trace.mark_across();
  trace.mark_up();
  Panel::Points divergences;
  for (std::size_t chain = 0; chain < series.chains; ++chain) {
    Panel::Points points;
    for (std::size_t i = 0; i < length; ++i) {
      if (i % stride == 0) points.emplace_back(i, series.values[chain * length + i]);
      if (!divergent.empty() && divergent[chain * length + i] != 0 &&
          divergences.size() < most_points)
        divergences.emplace_back(i, range.low);
    }
    density.line(densities[chain], colour_of(chain), 1.5);
    trace.line(points, colour_of(chain), 0.6);
  }
  trace.dots(divergences, "#d00", 4, 1);
}

// Gives the height that it took.
double draw_pairs(std::string& svg, std::span<const impl::Series> all,
                  const impl::Vector& divergent, double top) {
  if (all.size() < 2) return 0;
  const double cell =
      std::min(260.0, (page_width - 1.5 * margin) / static_cast<double>(all.size() - 1));
  const std::size_t count = all[0].values.size(), stride = (count + most_points - 1) / most_points;
  for (std::size_t row = 1; row < all.size(); ++row)
    for (std::size_t column = 0; column < row; ++column) {
      const impl::Series &across = all[column], &up = all[row];
      Panel panel(svg,
                  {margin + cell * static_cast<double>(column),
                   top + cell * static_cast<double>(row - 1), cell - 12, cell - 24},
                  Range::of(across.values), Range::of(up.values));
      panel.title(up.name + " by " + across.name);
      if (column == 0) panel.mark_up();
      if (row + 1 == all.size()) panel.mark_across();
      Panel::Points usual, divergences;
      for (std::size_t i = 0; i < count; ++i)
        if (!divergent.empty() && divergent[i] != 0 && divergences.size() < most_points)
          divergences.emplace_back(across.values[i], up.values[i]);
        else if (i % stride == 0)
          usual.emplace_back(across.values[i], up.values[i]);
      panel.dots(usual, colour_of(0), 2, 0.5);
      panel.dots(divergences, "#d00", 3.5, 1);
    }
  return cell * static_cast<double>(all.size() - 1);
}

std::vector<impl::Series> chosen_series(const Chains& chains,
                                        const std::vector<std::string>& wanted) {
  std::vector<impl::Series> chosen;
  std::set<std::string> found;
  impl::for_each_series(chains, [&](const std::string& variable, impl::Series series) {
    if (wanted.empty() ||
        std::ranges::count(wanted, variable) + std::ranges::count(wanted, series.name) > 0) {
      found.insert({variable, series.name});
      chosen.push_back(std::move(series));
    }
    return !wanted.empty() || chosen.size() < most_default_series;
  });
  for (const std::string& name : wanted)
    if (!found.contains(name))
      impl::fail("the chains have no variable or element {:?} to plot", name);
  return chosen;
}

std::string picture_of(const Chains& chains, const PlotOptions& options) {
  const std::vector<impl::Series> chosen = chosen_series(chains, options.variables);
  const Chains::Stats stats = chains.stats();
  const impl::Vector divergent =
      stats.contains("divergent") ? stats.at("divergent").to_vector<double>() : impl::Vector();
  std::string body = fmt::format(R"(<text x="{}" y="22" font-size="15">{}</text>)", margin,
                                 escaped(options.title));
  body +=
      fmt::format(R"(<text x="{}" y="22" text-anchor="end">A colour for each chain{}</text>)",
                  page_width - margin / 2, divergent.empty() ? "" : ", and red for divergences");
  double top = 52;
  for (const impl::Series& series : chosen) {
    draw_series(body, series, divergent, top);
    top += panel_height + panel_gap;
  }
  top += draw_pairs(
      body,
      std::span(chosen).first(std::min(chosen.size(), static_cast<std::size_t>(options.max_pairs))),
      divergent, top);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1:.0f}" viewBox="0 0 {0} {1:.0f}" )"
      R"(font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>{2}</svg>)"
      "\n",
      page_width, top, body);
}

std::string page_of(const Chains& chains, const PlotOptions& options) {
  std::stringstream table;
  table << chains.summary();
  std::string lines;
  for (std::string line; std::getline(table, line);) lines += escaped(line) + '\n';
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta "
      "charset=\"utf-8\"/><title>{}</title></head><body>\n"
      "<pre style=\"white-space: pre-wrap; max-width: {}px\">{}</pre>\n{}</body></html>\n",
      escaped(options.title.empty() ? "Draws" : options.title), page_width, lines,
      picture_of(chains, options));
}

}  // namespace

void save_plots(const std::filesystem::path& target, const Chains& chains,
                const PlotOptions& options, Location location) {
  const detail::CallSite site(location);
  impl::require_range("max_pairs", options.max_pairs, 0, 20);
  detail::files::naming_file("save", target, [&] {
    if (target.extension() != ".svg" && target.extension() != ".html")
      detail::files::refuse("its name must end in .svg or .html, which chooses the format");
    const std::string text =
        target.extension() == ".svg" ? picture_of(chains, options) : page_of(chains, options);
    detail::files::AtomicFile file(target);
    file.write(detail::files::bytes_of(text));
    file.commit();
  });
}

}  // namespace cotan::prob
