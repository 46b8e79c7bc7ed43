// Chains, their summary, and its warnings.
#include "libraries/prob/analysis/mixing.hpp"

#include <numeric>
#include <ostream>
#include <set>

namespace cotan::prob {
namespace {

using namespace impl;

// As in "a, b, c and 4 more".
std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
    text += (i == 0 ? "" : ", ") + printable(names[i]);
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

// Betancourt's E-BFMI: how far the energy moves in one draw, against how far it ranges.
double least_energy_mixing(const Vector& energies, std::size_t length) {
  double least = infinity;
  for (std::size_t first = 0; first < energies.size(); first += length) {
    const std::span<const double> chain = std::span(energies).subspan(first, length);
    const double centre =
        std::accumulate(chain.begin(), chain.end(), 0.0) / static_cast<double>(length);
    double moves = 0, range = 0;
    for (std::size_t i = 0; i < length; ++i) {
      moves += i == 0 ? 0 : (chain[i] - chain[i - 1]) * (chain[i] - chain[i - 1]);
      range += (chain[i] - centre) * (chain[i] - centre);
    }
    least = std::fmin(least, moves / range);
  }
  return least;
}

void warn_of_sampler(const Chains& chains, std::vector<std::string>& warnings) {
  const Chains::Stats stats = chains.stats();
  const auto values = [&](const char* name) {
    return stats.contains(name) ? stats.at(name).to_vector<double>() : Vector();
  };
  const std::int64_t total = chains.chain_count() * chains.draw_count();
  if (const auto count = std::ranges::count(values("divergent"), 1); count > 0)
    warnings.push_back(
        fmt::format("{} of {} draws ended in a divergence: the sampler met a region that it could "
                    "not follow, so the draws may "
                    "be biased. Raise .target_accept, or reparameterise the model.",
                    count, total));
  if (const auto count = std::ranges::count(values("at_max_depth"), 1); count > total / 100)
    warnings.push_back(
        fmt::format("{} of {} draws reached the greatest tree depth, which makes sampling slow. "
                    "Try Metric::dense, rescale the "
                    "model, or raise .max_depth. An improper posterior does this too.",
                    count, total));
  if (const double mixing =
          least_energy_mixing(values("energy"), static_cast<std::size_t>(chains.draw_count()));
      mixing < 0.3 && chains.draw_count() >= 100)
    warnings.push_back(
        fmt::format("The energy changes slowly (E-BFMI is {:.2f}), so the tails may be unexplored. "
                    "Reparameterise the model.",
                    mixing));
}

void warn_of_mixing(const std::vector<SummaryRow>& rows, const Chains& chains,
                    std::vector<std::string>& warnings) {
  std::vector<std::string> unmixed, scarce;
  double worst = 0, least = infinity;
  for (const SummaryRow& row : rows) {
    if (row.r_hat > 1.01) unmixed.push_back(row.name);
    if (std::min(row.ess_bulk, row.ess_tail) < 100 * static_cast<double>(chains.chain_count()) &&
        row.sd > 0) {
      scarce.push_back(row.name);
      least = std::min({least, row.ess_bulk, row.ess_tail});
    }
    worst = std::fmax(worst, row.r_hat);
  }
  if (!unmixed.empty())
    warnings.push_back(fmt::format(
        "The chains have not mixed for {}: R-hat is up to {:.3f}, and should be under 1.01. Run "
        "them longer.{}",
        listed(unmixed), worst,
        worst > 1.1 ? " The posterior may also have several modes, or be improper." : ""));
  if (!scarce.empty())
    warnings.push_back(
        fmt::format("There are too few effective draws to trust the figures of {}: as few as "
                    "{:.0f}, where 100 a chain "
                    "are needed. Take more draws.",
                    listed(scarce), least));
  if (!rows.empty() && std::ranges::all_of(rows, [](const SummaryRow& row) {
        return row.q5 == row.q95 && row.sd < 1e-12 * std::abs(row.mean) + 1e-300;
      }))
    warnings.emplace_back(
        "Every draw is the same. Unless the posterior is one point, the sampler is stuck.");
}

}  // namespace

Chains::Chains(Variables variables, Stats stats, Location location)
    : variables_(std::move(variables)), stats_(std::move(stats)) {
  const CallSite site(location);
  if (variables_.empty()) fail("there are no variables to make Chains of");
  std::set<std::string_view> names;
  for (const auto& [name, draws] : variables_) {
    if (!names.insert(name).second) fail("two variables are named {:?}", name);
    if (draws.ndim() < 2 || draws.shape(0) == 0 || draws.shape(1) == 0)
      fail("{:?} must have an axis of chains and one of draws, neither empty, and has the shape {}",
           name, cotan::to_string(draws.shape()));
    chain_count_ = variables_[0].second.shape(0);
    draw_count_ = variables_[0].second.shape(1);
    if (draws.shape(0) != chain_count_ || draws.shape(1) != draw_count_)
      fail("{:?} has the shape {}, where the first variable has {} chains of {} draws", name,
           cotan::to_string(draws.shape()), chain_count_, draw_count_);
  }
  for (const auto& [name, stat] : stats_)
    if (stat.shape() != Shape{chain_count_, draw_count_})
      fail("the stat {:?} has the shape {}, not that of {} chains of {} draws", name,
           cotan::to_string(stat.shape()), chain_count_, draw_count_);
}

bool Chains::contains(std::string_view name) const {
  return std::ranges::any_of(variables_,
                             [&](const auto& variable) { return variable.first == name; });
}

Array Chains::operator[](std::string_view name) const {
  std::vector<std::string> names;
  for (const auto& [known, draws] : variables_) {
    if (known == name) return draws;
    names.push_back(known);
  }
  fail("the chains have no variable {:?}. They have {}", name, listed(names));
}

Summary Chains::summary() const {
  const Summariser summariser(*this);
  std::vector<SummaryRow> rows;
  std::vector<std::string> warnings, incomplete;
  for_each_series(*this, [&](const std::string&, const Series& series) {
    rows.push_back(summariser.row(series));
    if (std::ranges::any_of(series.values, [](double x) { return std::isnan(x); }))
      incomplete.push_back(series.name);
    return true;
  });
  warn_of_sampler(*this, warnings);
  warn_of_mixing(rows, *this, warnings);
  if (!incomplete.empty())
    warnings.push_back(
        fmt::format("Some draws lack {}, or hold NaN there. The figures are of the others, and "
                    "mixing is not checked.",
                    listed(incomplete)));
  return {std::move(rows), std::move(warnings)};
}

SummaryRow Summary::operator[](std::string_view element) const {
  std::vector<std::string> names;
  for (const SummaryRow& row : rows_) {
    if (row.name == element) return row;
    names.push_back(row.name);
  }
  fail("the summary has no row {:?}. It has {}", element, listed(names));
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  std::size_t width = 0;
  for (const SummaryRow& row : summary.rows()) width = std::max(width, printable(row.name).size());
  out << fmt::format("{:<{}} {:>10} {:>10} {:>10} {:>10} {:>10} {:>9} {:>9} {:>9} {:>6}\n", "",
                     width, "mean", "sd", "5%", "50%", "95%", "mcse", "ess_bulk", "ess_tail",
                     "r_hat");
  for (const SummaryRow& row : summary.rows()) {
    const auto place = [&](double x) {
      return fmt::format("{:>10.{}g}", x, digits_to_show(x, row.sd / 10, 4));
    };
    out << fmt::format("{:<{}} {} {:>10.4g} {} {} {} {:>9.2g} {:>9.0f} {:>9.0f} {:>6.3f}\n",
                       printable(row.name), width, place(row.mean), row.sd, place(row.q5),
                       place(row.median), place(row.q95), row.mcse_mean, row.ess_bulk, row.ess_tail,
                       std::abs(row.r_hat));  // 0 / 0 would show as -nan
  }
  for (const std::string& warning : summary.warnings()) out << "Warning: " << warning << '\n';
  return out;
}

}  // namespace cotan::prob
