#include "libraries/prob/analysis/mixing.hpp"

#include <bit>
#include <numeric>

namespace cotan::prob::impl {
namespace {

constexpr std::size_t fewest_draws = 4;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double variance_of(std::span<const double> values) {
  const double centre = mean_of(values);
  double total = 0;
  for (const double x : values) total += (x - centre) * (x - centre);
  return total / (static_cast<double>(values.size()) - 1);
}

template <class F>
Series mapped(Series series, F f) {
  for (double& x : series.values) x = f(x);
  return series;
}

std::span<const double> chain_of(const Series& series, std::size_t chain) {
  return std::span(series.values).subspan(chain * series.length(), series.length());
}

// The middle draw of an odd chain is left out.
Series halved(const Series& series) {
  Series halves{"", 2 * series.chains, {}};
  for (std::size_t chain = 0; chain < series.chains; ++chain)
    for (const auto half : {chain_of(series, chain).first(series.length() / 2),
                            chain_of(series, chain).last(series.length() / 2)})
      halves.values.insert(halves.values.end(), half.begin(), half.end());
  return halves;
}

struct Spread {
  double within,
      total;  // the mean variance of a chain, and the estimate that counts their means too
};

Spread spread_of(const Series& series) {
  Vector means, variances;
  for (std::size_t chain = 0; chain < series.chains; ++chain) {
    means.push_back(mean_of(chain_of(series, chain)));
    variances.push_back(variance_of(chain_of(series, chain)));
  }
  const double within = mean_of(variances), n = static_cast<double>(series.length());
  return {within, within * (n - 1) / n + variance_of(means)};
}

double r_hat_of(const Series& halves) {
  const Spread spread = spread_of(halves);
  return std::sqrt(spread.total / spread.within);
}

// The mean of the chains' autocovariances. Most series need only a few lags, which are summed as
// they are asked for. One that needs many gets them all from a Fourier transform.
class Autocovariance {
 public:
  explicit Autocovariance(const Series& series) : centred_(series) {
    for (std::size_t chain = 0; chain < series.chains; ++chain) {
      const double centre = mean_of(chain_of(series, chain));
      for (std::size_t i = 0; i < series.length(); ++i)
        centred_.values[chain * series.length() + i] -= centre;
    }
  }

  double at(std::size_t lag) {
    constexpr std::size_t most_direct = 128;
    double total = 0;
    if (lag >= most_direct) {
      if (all_.empty()) transform_all();
      total = all_[lag];
    } else {
      for (std::size_t chain = 0; chain < centred_.chains; ++chain) {
        const std::span<const double> x = chain_of(centred_, chain);
        total += std::transform_reduce(x.begin() + static_cast<std::ptrdiff_t>(lag), x.end(),
                                       x.begin(), 0.0);
      }
    }
    return total / static_cast<double>(centred_.values.size());
  }

 private:
  // Radix 2, in place.
  static void fourier(Vector& re, Vector& im) {
    const std::size_t size = re.size();
    for (std::size_t i = 1, j = 0; i < size; ++i) {
      for (std::size_t bit = size / 2; ((j ^= bit) & bit) == 0;) bit /= 2;
      if (i < j) std::swap(re[i], re[j]), std::swap(im[i], im[j]);
    }
    for (std::size_t half = 1; half < size; half *= 2)
      for (std::size_t k = 0; k < half; ++k) {
        const double angle = -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half);
        const double c = std::cos(angle), s = std::sin(angle);
        for (std::size_t i = k, j = k + half; i < size; i += 2 * half, j += 2 * half) {
          const double x = c * re[j] - s * im[j], y = s * re[j] + c * im[j];
          re[j] = re[i] - x, im[j] = im[i] - y;
          re[i] += x, im[i] += y;
        }
      }
  }

  void transform_all() {
    const std::size_t size = std::bit_ceil(2 * centred_.length());
    all_.assign(size, 0);
    for (std::size_t chain = 0; chain < centred_.chains; ++chain) {
      Vector re(size), im(size);
      std::ranges::copy(chain_of(centred_, chain), re.begin());
      fourier(re, im);
      for (std::size_t i = 0; i < size; ++i)
        all_[i] += (re[i] * re[i] + im[i] * im[i]) / static_cast<double>(size);
    }
    Vector im(size);
    fourier(all_, im);  // the power is real and even, so this is its inverse too
  }

  Series centred_;
  Vector all_;
};

// Geyer's estimate: pairs of correlations count while they are positive, and are made to fall.
double ess_of(const Series& halves) {
  const auto count = static_cast<double>(halves.values.size());
  const auto [least, most] = std::ranges::minmax(halves.values);
  if (least == most) return count;
  const Spread spread = spread_of(halves);
  Autocovariance covariance(halves);
  const auto correlation = [&](std::size_t lag) {
    return 1 - (spread.within - covariance.at(lag)) / spread.total;
  };

  double time = -1, even = 1, pair = 1 + correlation(1), least_pair = infinity;
  for (std::size_t lag = 2; lag + 2 < halves.length() && pair > 0; lag += 2) {
    time += 2 * (least_pair = std::min(least_pair, pair));
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  if (even > 0 || pair >= 0) time += even;
  return count / std::max(time, 1 / std::log10(count));
}

}  // namespace

void for_each_series(const Chains& chains, FunctionRef<bool(const std::string&, Series)> visit) {
  const auto count = static_cast<std::size_t>(chains.chain_count() * chains.draw_count());
  for (const auto& [name, draws] : chains.variables()) {
    const Vector values = draws.to_vector<double>();
    const Shape shape(std::vector<Dim>(draws.shape().begin() + 2, draws.shape().end()));
    const std::size_t size = count_of(shape);
    for (std::size_t element = 0; element < size; ++element) {
      Series series{element_name(name, shape, element),
                    static_cast<std::size_t>(chains.chain_count()), Vector(count)};
      for (std::size_t i = 0; i < count; ++i) series.values[i] = values[i * size + element];
      if (!visit(name, std::move(series))) return;
    }
  }
}

double quantile_of(const Vector& sorted, double p) {
  if (sorted.empty()) return not_a_number;
  const double position = p * static_cast<double>(sorted.size() - 1),
               share = position - std::floor(position);
  const auto below = static_cast<std::size_t>(position);
  return share == 0 || sorted[below] == sorted[below + 1]
             ? sorted[below]
             : sorted[below] + share * (sorted[below + 1] - sorted[below]);
}

double ess_of_mean(const Series& series) {
  return series.length() < fewest_draws ? not_a_number : ess_of(halved(series));
}

Summariser::Summariser(const Chains& chains) {
  const ModelDefaults defaults;
  const std::int64_t count = chains.chain_count() * (chains.draw_count() / 2) * 2;
  Vector chances;
  for (std::int64_t twice = 0; twice < 2 * count - 1; ++twice)
    chances.push_back((static_cast<double>(twice) / 2 + 0.625) /
                      (static_cast<double>(count) + 0.25));
  scores_ = ndtri(array(chances)).to_vector<double>();
}

Series Summariser::normalised(const Series& halves) const {
  std::vector<std::pair<double, std::size_t>> order;
  for (const double x : halves.values) order.emplace_back(x, order.size());
  std::ranges::sort(order, {}, &std::pair<double, std::size_t>::first);
  Series scores = halves;
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    for (end = first + 1; end < order.size() && order[end].first == order[first].first;) ++end;
    for (std::size_t i = first; i < end; ++i)
      scores.values[order[i].second] = scores_[first + end - 1];
  }
  return scores;
}

SummaryRow Summariser::row(const Series& series) const {
  Vector sorted = series.values;
  std::erase_if(sorted, [](double x) { return std::isnan(x); });
  std::ranges::sort(sorted);
  SummaryRow row{series.name,
                 mean_of(sorted),
                 sorted.size() < 2 ? not_a_number : std::sqrt(variance_of(sorted)),
                 quantile_of(sorted, 0.05),
                 quantile_of(sorted, 0.5),
                 quantile_of(sorted, 0.95),
                 not_a_number,
                 not_a_number,
                 not_a_number,
                 not_a_number,
                 not_a_number};
  if (sorted.size() < series.values.size() || series.length() < fewest_draws ||
      !std::isfinite(row.mean))
    return row;

  const Series halves = halved(series), scores = normalised(halves);
  if (halves.values.size() < sorted.size()) std::ranges::sort(sorted = halves.values);
  const double middle = quantile_of(sorted, 0.5);
  row.r_hat = std::fmax(
      r_hat_of(scores),
      r_hat_of(normalised(mapped(halves, [&](double x) { return std::abs(x - middle); }))));
  row.ess_bulk = ess_of(scores);
  const auto ess_below = [&](double level) {
    return ess_of(mapped(halves, [&](double x) { return x <= level ? 1.0 : 0.0; }));
  };
  row.ess_tail = std::min(ess_below(row.q5), ess_below(row.q95));
  row.mcse_mean = row.sd / std::sqrt(ess_of(halves));

  const Series squares = mapped(series, [&](double x) { return (x - row.mean) * (x - row.mean); });
  const auto count = static_cast<double>(squares.values.size());
  const double spread = variance_of(squares.values) * (count - 1) / count;
  row.mcse_sd =
      row.sd == 0 ? 0 : std::sqrt(spread / ess_of_mean(squares) / mean_of(squares.values)) / 2;
  return row;
}

}  // namespace cotan::prob::impl
