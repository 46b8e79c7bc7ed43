// Distribution: one value type for them all, made from a record of functions.
#pragma once

#include <cotan/prob/constraints.hpp>
#include <cotan/random.hpp>

#include <functional>

namespace cotan::prob {

/// Parameters broadcast to a batch of independent distributions. A value has the batch's axes, and
/// then those of one event, such as a vector.
class [[nodiscard]] Distribution {
 public:
  struct Parameter {
    std::string name;
    Array value;
    Constraint constraint = real;
    /// How many of its last axes are no part of the batch. By default, the constraint's.
    std::optional<int> event_ndim = {};
  };

  /// Only `log_density` is required. The functions may take valid parameters for granted, and
  /// floats inside the support, as their results elsewhere are not used.
  struct Definition {
    using Function = std::function<Array(const Array& x)>;

    detail::NamedOnly named_only = {};
    std::string name = "a distribution";
    std::vector<Parameter> parameters = {};
    Constraint support = real;
    Shape event_shape = {};
    Function log_density = {};
    /// Gives an array of `shape` and then the event's axes. The batch broadcasts to `shape`.
    std::function<Array(const Key& key, const Shape& shape)> draw = {};
    Function log_cdf = {};
    Function log_survival = {};  // by default, from `log_cdf`
    Array normal_mean = {};      // if it is a normal distribution, which elliptical slices need
  };

  explicit Distribution(Definition definition, Location location = Location::current());
  // Moving copies too, so that there is no empty state.
  Distribution(const Distribution&) = default;
  Distribution& operator=(const Distribution&) = default;

  /// The log density or mass of each event, with all its constants. It is -inf outside the support,
  /// and NaN where a parameter is invalid.
  Array log_prob(Operand x) const;
  /// Draws for a batch of this shape, by default its own. Where a parameter is invalid, floats are
  /// NaN, and integers are an error.
  Array sample(const Key& key, const Shape& shape = {},
               Location location = Location::current()) const;

  /// The chance of a value of at most `x`. An error for a distribution of vectors or matrices.
  Array cdf(Operand x) const;
  Array log_cdf(Operand x) const;
  /// The logarithm of the chance of a value above `x`, which keeps its digits where that is small.
  Array log_survival(Operand x) const;
  /// The least `x` at which `cdf` reaches `p`, as floats.
  Array quantile(Operand p) const;

  /// Bools that broadcast to the batch: whether each parameter meets its constraint.
  Array is_valid(Location location = Location::current()) const;
  [[nodiscard]] const Constraint& support() const { return definition_->support; }
  [[nodiscard]] const Shape& batch_shape() const { return batch_shape_; }
  [[nodiscard]] const Shape& event_shape() const { return definition_->event_shape; }
  [[nodiscard]] const Definition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const Definition> definition_;
  Shape batch_shape_;
};

}  // namespace cotan::prob
