// Why a statement has no density, in words.
#include "libraries/prob/distributions/define.hpp"
#include "libraries/prob/model/statements.hpp"

namespace cotan::prob::impl {
namespace {

// The first event that counts and for which `holds` does not, by name and with its value.
std::optional<std::string> first_failing(std::string_view name, const Array& x, Array holds,
                                         const Array& mask) {
  if (mask.has_value()) holds = holds || !mask;
  if (!can_read(holds)) return {};
  const std::vector<bool> flags = holds.to_vector<bool>();
  const auto position = static_cast<std::size_t>(std::ranges::find(flags, false) - flags.begin());
  if (position == flags.size()) return {};
  std::string text = element_name(name, holds.shape(), position);
  if (can_read(x) && broadcasts_to(x.shape(), holds.shape()) && x.ndim() == holds.ndim())
    text += fmt::format(" = {}", broadcast_to(x, holds.shape()).to_vector<double>()[position]);
  return text;
}

std::optional<std::string> fault_of_value(const Statement& statement) {
  const Array x = as_floats(statement.value, f64);
  if (!can_read(x)) return {};
  const auto per_event = [&](Array holds) {
    const Shape& event = statement.distribution ? statement.distribution->event_shape() : Shape();
    while (holds.ndim() > x.ndim() - std::ssize(event)) holds = all(holds, -1);
    return holds;
  };
  if (const auto where = first_failing(statement.name, x, per_event(!isnan(x)), statement.mask))
    return statement.is_unknown()
               ? *where + " is not a number"
               : *where +
                     " is not a number. If it is missing, observe it with {.mask = !isnan(data)}";
  if (const auto where = first_failing(statement.name, x, per_event(statement.support.contains(x)),
                                       statement.mask))
    return fmt::format(
        "{} is outside the support{}: it must be {}", *where,
        statement.distribution ? " of " + statement.distribution->definition().name : "",
        to_string(statement.support));
  return {};
}

std::optional<std::string> fault_of_parameters(const Statement& statement) {
  if (!statement.distribution) return {};
  const Definition& definition = statement.distribution->definition();
  for (const Distribution::Parameter& parameter : definition.parameters) {
    if (!can_read(parameter.value)) continue;
    if (const auto where = first_failing(parameter.name, parameter.value,
                                         meets_constraint(parameter), statement.mask))
      return fmt::format("the {} of {:?} has the invalid parameter {}: it must be {}",
                         definition.name, statement.name, *where, to_string(parameter.constraint));
  }
  return {};
}

}  // namespace

std::optional<std::string> known_fault_of(const Statement& statement) {
  if (statement.kind > Statement::Kind::observation) return {};
  if (auto fault = fault_of_parameters(statement)) return fault;
  return fault_of_value(statement);
}

std::optional<std::string> fault_of(const Statement& statement) {
  const auto density = statement.log_density().item<double>();
  if (std::isfinite(density)) return {};
  const Location& at = statement.location;
  const std::string line = at.line() == 0 ? "" : fmt::format(" ({}:{})", at.file_name(), at.line());
  if (statement.kind == Statement::Kind::rejection)
    return fmt::format("the model rejects it: {}{}", statement.name, line);
  return known_fault_of(statement).value_or(
             fmt::format("the log density of {:?} is {}", statement.name, density)) +
         line;
}

}  // namespace cotan::prob::impl
