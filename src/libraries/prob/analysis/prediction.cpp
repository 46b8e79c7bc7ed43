// Running a model once for each draw: to predict, or to score its data.
#include "libraries/prob/analysis/draw_table.hpp"
#include "libraries/prob/distributions/define.hpp"

#include <cotan/prob/checking.hpp>

#include <set>

namespace cotan::prob {
namespace {

using namespace impl;
using Sort = Statement::Kind;

// One run, from a draw's variables and a key. It gives only the statements to keep, as records.
using PerDraw = FunctionRef<Statements(const Values& draw, const Key& key)>;

Statement as_record(const Statement& statement, const Array& value) {
  return {.kind = Sort::record,
          .name = statement.name,
          .location = {},
          .shape = value.shape(),
          .value = value};
}

// A fixed model is compiled into one loop over the draws, and any other is run eagerly.
Chains for_each_draw(const Outline& outline, const Values& draws, std::int64_t chains,
                     std::int64_t length, const Key& key, PerDraw run) {
  std::vector<DrawTable> tables(static_cast<std::size_t>(chains));
  Layout layout;
  const auto compiled = jit([&](const Values& chain, const Key& chain_key) {
    const auto step = [&](None, const std::pair<Values, Array>& draw) {
      const Statements kept = run(draw.first, random::fold_in(chain_key, draw.second));
      layout = draw_layout(kept);
      return std::pair{none, layout.gather(kept)};
    };
    return scan(step, none, std::pair{chain, arange(length)}).second;
  });
  std::vector<const DrawTable*> all_tables;
  for (DrawTable& table : tables) {
    const std::size_t number = all_tables.size();
    const Values chain = tree_map([&](const Array& x) { return x(number); }, draws);
    const Key chain_key = random::fold_in(key, number);
    if (!outline.is_dynamic) table.add_rows(layout, compiled(chain, chain_key));
    for (std::int64_t i = 0; outline.is_dynamic && i < length; ++i) {
      const Statements kept =
          run(tree_map([&](const Array& x) { return x(i); }, chain), random::fold_in(chain_key, i));
      table.add_run(draw_layout(kept), kept);
    }
    all_tables.push_back(&table);
  }
  return Chains(DrawTable::join(all_tables, static_cast<std::size_t>(length)));
}

Chains for_each_draw(const Outline& outline, const Chains& posterior, const Key& key, PerDraw run) {
  std::set<std::string> unknowns;
  for (const Slot& slot : outline.state.slots()) unknowns.insert({slot.name, stan_name(slot.name)});
  Values draws;
  for (const auto& [name, values] : posterior.variables())
    if (outline.is_dynamic || unknowns.contains(name)) draws[name] = values.astype(f64).to(cpu());
  if (draws.empty() && !unknowns.empty())
    fail("the draws have none of the model's unknowns, such as {:?}",
         outline.state.slots()[0].name);
  return for_each_draw(outline, draws, posterior.chain_count(), posterior.draw_count(), key, run);
}

// False if the draw lacks it. A dynamic model's draws are padded with NaN.
bool take_from(const Values& draw, Statement& statement, bool is_padded) {
  auto found = draw.find(statement.name);
  if (found == draw.end()) found = draw.find(stan_name(statement.name));  // it has been in a file
  if (found == draw.end()) return false;
  Array value = found->second;
  if (is_padded) {
    Vector elements = value.to_vector<double>();
    std::erase_if(elements, [](double x) { return std::isnan(x); });
    if (elements.empty() && count_of(statement.shape) > 0) return false;
    if (elements.size() == count_of(statement.shape))
      value = array(elements).reshape(statement.shape);
  }
  if (value.shape() != statement.shape)
    fail("{:?} has the shape {} in the model, and {} in the draws", statement.name,
         cotan::to_string(statement.shape), cotan::to_string(value.shape()));
  statement.value = value;
  return true;
}

// Draws whatever `draw` lacks, and all the observations.
struct Simulation {
  Statements kept;
  Array is_possible;
  Statements all;  // as far as the run went
};

// Where data is missing its parameters may be too, and then only NaN can be predicted.
Array simulated_value(const Statement& statement) {
  if (!statement.mask.has_value()) return statement.value;
  const Distribution& distribution = *statement.distribution;
  return where(over_events(distribution.is_valid(), distribution), statement.value.astype(f64),
               not_a_number);
}

void require_possible(const Statement& statement) {
  if (!statement.is_possible.has_value()) return;
  std::string message;
  for (const char c :
       statement.kind == Sort::rejection
           ? fmt::format("this program rejects a draw, so it predicts nothing: {}", statement.name)
           : fmt::format("with one of the draws, {:?} has an invalid parameter or lies outside its "
                         "support, so nothing is predicted",
                         statement.name))
    message.append(c == '{' || c == '}' ? 2 : 1, c);
  debug::check(statement.is_possible, {message, statement.location});
}

Simulation simulate(const Program& program, const Outline& outline, const Values& draw,
                    const Key& key) {
  std::set<std::string> drawn;
  const auto draw_anew = [&](Statement& each) {
    each.take_draw(random::fold_in(key, drawn.size()));
    drawn.insert(each.name);
  };
  const auto unknown = [&](Statement& each) {
    if (!take_from(draw, each, outline.is_dynamic)) draw_anew(each);
  };
  Statements statements;
  try {
    statements = run_model(
        program, {.unknown = unknown, .observation = draw_anew, .stops_early = outline.is_dynamic});
  } catch (const Impossible& impossible) {
    return {{}, false, {impossible.statement}};
  }
  Simulation simulation{{}, add_up(statements).is_possible, statements};
  for (const Statement& each : statements)
    if (each.kind == Sort::record || (each.kind != Sort::rejection && drawn.contains(each.name)))
      simulation.kept.push_back(as_record(each, simulated_value(each)));
    else if (each.kind == Sort::factor && draw.empty())
      fail(
          "the model has the factor {:?}, so its prior cannot be drawn from directly. Sample a "
          "model without the data",
          each.name);
  return simulation;
}

}  // namespace

Chains sample_prior(const Program& program, const PriorOptions& options, Location location) {
  constexpr int most_tries = 10'000;
  const CallSite site(location);
  require_untraced("sample_prior");
  require_range("draws", options.draws, 1, 1'000'000'000);
  const ModelDefaults defaults;
  const Outline outline(program);
  return for_each_draw(
      outline, {}, 1, options.draws, random::key(options.seed),
      [&](const Values& nothing, const Key& key) {
        const auto attempt = [&](const Array& number) {
          return simulate(program, outline, nothing, random::fold_in(key, number));
        };
        constexpr const char* refusal =
            "the model rejected {} draws from its prior in a row, or they had invalid parameters";
        if (outline.is_dynamic) {
          for (int number = 0; number < most_tries; ++number)
            if (Simulation tried = attempt(number); tried.is_possible.item<bool>())
              return std::move(tried.kept);
          fail(refusal, most_tries);
        }
        const Array number = while_loop(
            [&](const Array& tries) { return tries < most_tries && !attempt(tries).is_possible; },
            [](const Array& tries) { return tries + 1; }, scalar(0));
        debug::check(number < most_tries, refusal, most_tries);
        return attempt(number).kept;
      });
}

Chains predict(const Program& program, const Chains& posterior, const PredictOptions& options,
               Location location) {
  const CallSite site(location);
  require_untraced("predict");
  const ModelDefaults defaults;
  const Outline outline(program);
  return for_each_draw(
      outline, posterior, random::key(options.seed), [&](const Values& draw, const Key& key) {
        Simulation simulation = simulate(program, outline, draw, key);
        for (const Statement& each : simulation.all) require_possible(each);
        if (simulation.kept.empty())
          fail("the model observes and records nothing, so there is nothing to predict");
        return std::move(simulation.kept);
      });
}

Chains log_likelihood(const Program& program, const Chains& posterior, Location location) {
  const CallSite site(location);
  require_untraced("log_likelihood");
  const ModelDefaults defaults;
  const Outline outline(program);
  return for_each_draw(outline, posterior, random::key(0), [&](const Values& draw, const Key&) {
    const auto unknown = [&](Statement& each) {
      if (!take_from(draw, each, outline.is_dynamic))
        fail("the draws lack the unknown {:?}", each.name);
    };
    Statements kept;
    for (const Statement& each : run_model(program, {.unknown = unknown})) {
      if (each.kind != Sort::observation || !each.distribution) continue;
      const Array logs =
          broadcast_to(each.distribution->log_prob(each.value), each.log_prob.shape());
      kept.push_back(
          as_record(each, each.mask.has_value() ? where(each.mask, logs, not_a_number) : logs));
    }
    if (kept.empty()) fail("the model observes nothing, so it has no pointwise likelihood");
    return kept;
  });
}

}  // namespace cotan::prob
