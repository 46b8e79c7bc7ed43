// Draws as CmdStan writes them: comments with its settings, a header, and a line for each draw.
// An array has a column for each element, as in "beta.2.1", counting from 1, first index fastest.
#include "libraries/io/text.hpp"
#include "libraries/prob/common.hpp"

#include <cotan/prob/chains.hpp>

#include <fmt/ranges.h>

#include <charconv>
#include <list>

namespace cotan::prob {
namespace {

using namespace impl;
using namespace detail::files;
using std::filesystem::path;

// Readers rely on this order.
constexpr std::pair<std::string_view, std::string_view> stan_names[] = {
    {"log_density", "lp"},       {"accept_stat", "accept_stat"}, {"step_size", "stepsize"},
    {"tree_depth", "treedepth"}, {"leapfrogs", "n_leapfrog"},    {"divergent", "divergent"},
    {"energy", "energy"}};

// The columns of one array, with its axes reversed so that they are in order.
struct Block {
  std::string header;
  Vector values;
  std::size_t width;
};

Block block_of(const std::string& name, const Array& draws) {
  std::vector<std::int64_t> order{0, 1};
  for (std::int64_t axis = draws.ndim() - 1; axis >= 2; --axis) order.push_back(axis);
  Block block{"", (draws.ndim() > 3 ? transpose(draws, order) : draws).to_vector<double>(),
              count_of(draws.shape()) / count_of({draws.shape(0), draws.shape(1)})};
  for (std::size_t element = 0; element < block.width; ++element) {
    block.header += (element == 0 ? "" : ",") + name;
    std::size_t rest = element;
    for (int axis = 2; axis < draws.ndim(); rest /= count_of(draws.shape(axis++)))
      block.header += fmt::format(".{}", rest % count_of(draws.shape(axis)) + 1);
  }
  return block;
}

std::vector<Block> blocks_of(const Chains& chains) {
  Chains::Stats stats = chains.stats();
  for (const char* name : {"log_density", "tree_depth", "divergent"})  // CmdStanPy needs these
    stats.try_emplace(name, zeros({chains.chain_count(), chains.draw_count()}, f64));
  std::vector<Block> blocks;
  std::map<std::string, std::string> owners;
  const auto add = [&](const std::string& name, const std::string& column, const Array& draws) {
    if (const auto [owner, is_new] = owners.emplace(column, name); !is_new)
      refuse(
          "{:?} and {:?} would both be called {}, as Stan's names hold only letters, digits and "
          "underscores",
          owner->second, name, column);
    if (draws.size() != 0) blocks.push_back(block_of(column, draws));
  };
  for (const auto& [ours, theirs] : stan_names)
    if (auto stat = stats.extract(std::string(ours)))
      add(stat.key(), std::string(theirs) + "__", stat.mapped());
  for (const auto& [name, stat] : stats) add(name, stan_name(name) + "__", stat);
  for (const auto& [name, draws] : chains.variables()) add(name, stan_name(name), draws);
  return blocks;
}

void write_chain(AtomicFile& file, const std::vector<Block>& blocks, const Chains& chains,
                 std::size_t chain) {
  const auto length = static_cast<std::size_t>(chains.draw_count());
  const Chains::Stats stats = chains.stats();
  const auto stat = [&](const char* name) {
    return stats.contains(name) ? stats.at(name).to_vector<double>() : Vector();
  };
  // Readers take a tree of this depth to have been cut short.
  const Vector depths = stat("tree_depth"), sizes = stat("step_size");
  const double max_depth =
      depths.empty()
          ? 10
          : std::ranges::max(depths) + (std::ranges::count(stat("at_max_depth"), 1) > 0 ? 0 : 1);
  std::string text = fmt::format(
      "# cotan_draws_version = 1\n# The settings below are stand-ins that readers need. Warm-up "
      "is not recorded.\n"
      "# model = cotan\n# method = sample\n# num_samples = {}\n# num_warmup = 1\n# save_warmup = "
      "0\n# thin = 1\n"
      "# algorithm = hmc\n# max_depth = {}\n# metric = unit_e\n# id = {}\n",
      length, max_depth, chain + 1);
  for (const Block& block : blocks) text += block.header + (&block == &blocks.back() ? '\n' : ',');
  text += fmt::format(
      "# Adaptation terminated\n# Step size = {}\n# No free parameters for unit metric\n",
      sizes.empty() ? 0 : sizes[(chain + 1) * length - 1]);
  for (std::size_t draw = chain * length; draw < (chain + 1) * length; ++draw) {
    for (const Block& block : blocks)
      for (const double x : std::span(block.values).subspan(draw * block.width, block.width))
        fmt::format_to(std::back_inserter(text), "{},", std::isnan(x) ? not_a_number : x);
    text.back() = '\n';
    if (text.size() > 1 << 20) file.write(bytes_of(std::exchange(text, {})));
  }
  file.write(bytes_of(text + "# \n# End of draws\n# \n"));
}

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != text.npos; text.remove_prefix(end + 1))
    parts.push_back(text.substr(0, end));
  parts.push_back(text);
  return parts;
}

struct ChainText {
  std::vector<std::string> header;
  Vector values;
};

ChainText read_chain(const path& file) {
  const std::string text = read_text(InputFile(file));
  if (!text.ends_with('\n')) refuse("it is truncated: its last line has no end");
  ChainText chain;
  std::size_t number = 0;
  for (std::string_view line : split_at(text, '\n')) {
    ++number;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with("# cotan_draws_version") && !line.ends_with("= 1"))
      refuse("it is from a later version of cotan");
    if (line.starts_with("# Adaptation terminated")) chain.values.clear();
    if (line.empty() || line[0] == '#') continue;
    const std::vector<std::string_view> fields = split_at(line, ',');
    if (chain.header.empty()) {
      chain.header.assign(fields.begin(), fields.end());
      // The parts of a complex number, and the tuples in an array, are each read as a scalar.
      for (std::string& name : chain.header)
        if (name.ends_with(".real") || name.ends_with(".imag") ||
            name.find(':', name.find('.')) != name.npos)
          std::ranges::replace(name, '.', '_');
      continue;
    }
    if (fields.size() != chain.header.size())
      refuse("line {} has {} fields, and the header has {}", number, fields.size(),
             chain.header.size());
    for (std::string_view field : fields) {
      if (field.starts_with('+')) field.remove_prefix(1);
      const auto [end, error] =
          std::from_chars(field.begin(), field.end(), chain.values.emplace_back());
      if (error != std::errc() || end != field.end())
        refuse("{} on line {} is not a number", in_quotes(field), number);
    }
  }
  if (chain.values.empty()) refuse("it has no draws");
  return chain;
}

// The array whose first column is `first`, which then moves on to the next.
std::pair<std::string, Array> read_variable(const ChainText& all, std::size_t chains,
                                            std::size_t& first) {
  const std::size_t width = all.header.size(), draws = all.values.size() / width;
  const std::string name(split_at(all.header[first], '.')[0]);
  std::size_t end = first + 1;
  while (end < width && all.header[end].starts_with(name + '.')) ++end;

  const std::vector<std::string_view> last = split_at(all.header[end - 1], '.');
  std::vector<std::int64_t> reversed{std::int64_t(chains), std::int64_t(draws / chains)},
      order{0, 1};
  double count = 1;
  for (std::size_t i = last.size(); i-- > 1;) {
    std::from_chars(last[i].begin(), last[i].end(), reversed.emplace_back());
    count *= static_cast<double>(std::max<std::int64_t>(reversed.back(), 0));
    order.push_back(static_cast<std::int64_t>(i) + 1);
  }
  const auto refuse_columns = [&] {
    refuse("the columns of {} are not those of an array, in Stan's order", in_quotes(name));
  };
  if (count != static_cast<double>(end - first) || last.size() > 30) refuse_columns();
  Vector values;
  for (std::size_t draw = 0; draw < draws; ++draw)
    for (std::size_t column = first; column < end; ++column)
      values.push_back(all.values[draw * width + column]);
  const Array found = transpose(array(values, reversed), order);
  if (block_of(name, found(slice(0, 1), slice(0, 1))).header !=
      fmt::format("{}", fmt::join(std::span(all.header).subspan(first, end - first), ",")))
    refuse_columns();
  first = end;
  return {name, found};
}

}  // namespace

std::vector<path> save_stan_csv(const path& target, const Chains& chains, Location location) {
  const CallSite site(location);
  const ModelDefaults defaults;
  return naming_file("save", target, [&] {
    if (target.extension() != ".csv") refuse("its name must end in .csv");
    const std::vector<Block> blocks = blocks_of(chains);
    std::vector<path> paths;
    std::list<AtomicFile> files;  // none appears until all are written
    for (std::size_t chain = 0; chain < static_cast<std::size_t>(chains.chain_count()); ++chain) {
      paths.push_back(target.parent_path() /
                      fmt::format("{}_{}.csv", target.stem().native(), chain + 1));
      write_chain(files.emplace_back(paths.back()), blocks, chains, chain);
    }
    for (AtomicFile& file : files) file.commit();
    return paths;
  });
}

Chains load_stan_csv(const std::vector<path>& paths, Location location) {
  const CallSite site(location);
  const ModelDefaults defaults;
  if (paths.empty()) fail("load_stan_csv needs at least one file");
  ChainText all;
  std::size_t size = 0;
  for (const path& file : paths)
    naming_file("load", file, [&] {
      const ChainText chain = read_chain(file);
      if (size == 0) all.header = chain.header, size = chain.values.size();
      if (chain.header != all.header || chain.values.size() != size)
        refuse("its columns or its number of draws differ from the first file's");
      all.values.insert(all.values.end(), chain.values.begin(), chain.values.end());
    });
  return naming_file("load", paths[0], [&] {
    Chains::Variables variables;
    Chains::Stats stats;
    for (std::size_t column = 0; column < all.header.size();) {
      auto [name, draws] = read_variable(all, paths.size(), column);
      if (!name.ends_with("__")) {
        variables.emplace_back(name, draws);
        continue;
      }
      name.resize(name.size() - 2);
      const auto* known = std::ranges::find(stan_names, name,
                                            &std::pair<std::string_view, std::string_view>::second);
      stats[known == std::end(stan_names) ? name : std::string(known->first)] = draws;
    }
    return Chains(std::move(variables), std::move(stats));
  });
}

}  // namespace cotan::prob
