// Draws, their summary, and their files.
#pragma once

#include <cotan/array.hpp>

#include <filesystem>
#include <map>

namespace cotan::prob {

/// The figures of one element of a variable. Those of mixing are as in Vehtari et al. (2021), and
/// NaN where there are under 4 draws a chain, or some are absent.
struct SummaryRow {
  std::string name;  // such as "sigma" or "beta[0,2]"
  double mean, sd;
  double q5, median, q95;
  double mcse_mean, mcse_sd;  // the Monte Carlo standard errors
  double ess_bulk, ess_tail;
  double r_hat;  // split and rank-normalised
};

/// A row for each element of each variable.
class [[nodiscard]] Summary {
 public:
  Summary(std::vector<SummaryRow> rows, std::vector<std::string> warnings)
      : rows_(std::move(rows)), warnings_(std::move(warnings)) {}

  /// By the name of a row, such as "beta[0]".
  [[nodiscard]] SummaryRow operator[](std::string_view element) const;
  [[nodiscard]] const std::vector<SummaryRow>& rows() const& { return rows_; }
  [[nodiscard]] std::vector<SummaryRow> rows() && { return std::move(rows_); }
  /// Each reason to doubt the draws, and what to do about it.
  [[nodiscard]] std::vector<std::string> warnings() const { return warnings_; }

 private:
  std::vector<SummaryRow> rows_;
  std::vector<std::string> warnings_;
};
/// A table, and then the warnings.
std::ostream& operator<<(std::ostream& out, const Summary& summary);

/// Each array has an axis of chains and one of draws, and then its variable's own. Where a variable
/// is absent from a draw, or smaller than in others, it holds NaN.
class [[nodiscard]] Chains {
 public:
  using Variables = std::vector<std::pair<std::string, Array>>;
  using Stats = std::map<std::string, Array>;

  explicit Chains(Variables variables, Stats stats = {}, Location location = Location::current());

  /// The draws of one variable.
  Array operator[](std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const;
  /// In the model's order.
  [[nodiscard]] const Variables& variables() const& { return variables_; }
  [[nodiscard]] Variables variables() && { return std::move(variables_); }
  /// What the sampler saw at each draw, such as "divergent". docs/inference.md lists them.
  [[nodiscard]] Stats stats() const { return stats_; }
  [[nodiscard]] std::int64_t chain_count() const { return chain_count_; }
  [[nodiscard]] std::int64_t draw_count() const { return draw_count_; }

  Summary summary() const;

 private:
  Variables variables_;
  Stats stats_;
  std::int64_t chain_count_ = 0, draw_count_ = 0;
};

/// Writes each chain as CmdStan would. For "fit.csv", the files are "fit_1.csv" and so on.
std::vector<std::filesystem::path> save_stan_csv(const std::filesystem::path& path,
                                                 const Chains& chains,
                                                 Location location = Location::current());
/// Reads a chain from each file, without its warm-up. Every variable arrives as f64.
Chains load_stan_csv(const std::vector<std::filesystem::path>& paths,
                     Location location = Location::current());

struct PlotOptions {
  detail::NamedOnly named_only = {};
  std::vector<std::string> variables = {};  // names or elements; by default the first 24 elements
  std::int64_t max_pairs = 6;               // how many of them are plotted against each other
  std::string title = {};
};
/// Writes traces, densities and pairs as one .svg file, or with the summary as one .html file.
void save_plots(const std::filesystem::path& path, const Chains& chains,
                const PlotOptions& options = {}, Location location = Location::current());

}  // namespace cotan::prob
