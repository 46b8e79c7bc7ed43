// Reads Einstein's notation, and carries it out as a series of batched matrix products.
#include "ops/composed/composed.hpp"
#include "ops/composed/contraction_order.hpp"

#include <cotan/matrices.hpp>
#include <cotan/products.hpp>

#include <algorithm>

namespace cotan {

using namespace detail;

namespace {

// Choosing an order takes time that is cubic in their number.
constexpr std::size_t most_operands = 256;

/// A label for each axis.
using Labels = std::string;

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const char label : labels) set.set(label);
  return set;
}

Labels among(Labels labels, const LabelSet& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted[label]; });
  return labels;
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The subscripts, checked against the operands' shapes.
class Equation {
 public:
  Equation(std::string_view text, const std::vector<Shape>& shapes) : text_(text) {
    if (shapes.empty() || shapes.size() > most_operands)
      fail("einsum takes 1 to {} operands, not {}", most_operands, shapes.size());
    sizes_.fill(1);
    for (const Shape& shape : shapes) {
      if (!inputs.empty() && !skip(","))
        refuse(next_, fmt::format("has subscripts for {} of its {} operands", inputs.size(),
                                  shapes.size()));
      read_input(shape);
    }
    if (skip(","))
      refuse(next_ - 1, fmt::format("has subscripts for more than its {} operands", shapes.size()));
    if (skip("->"))
      read_output();
    else
      imply_output();
    if (next_ < text_.size()) refuse(next_, "has more than one output");
  }

  [[nodiscard]] Dim size_of(char label) const { return sizes_[label]; }
  [[nodiscard]] Shape shape_with(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(size_of(label));
    return shape;
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  struct Word {
    Labels letters;
    std::vector<std::size_t> places;  // in the text
    std::optional<std::size_t> dots;  // how many letters come before `...`
  };

  [[noreturn]] void refuse(std::size_t place, std::string_view fault) const {
    fail("einsum {}, at position {} of\n    {}\n    {}^", fault, place, text_,
         std::string(place, ' '));
  }

  bool comes(std::string_view token) {
    while (next_ < text_.size() && text_[next_] == ' ') ++next_;
    return text_.substr(next_).starts_with(token);
  }
  bool skip(std::string_view token) {
    const bool found = comes(token);
    if (found) next_ += token.size();
    return found;
  }

  Word read_word() {
    Word word;
    while (!comes(",") && !comes("->") && next_ < text_.size()) {
      if (is_letter(text_[next_])) {
        word.places.push_back(next_);
        word.letters += text_[next_++];
      } else if (skip("...")) {
        if (word.dots) refuse(next_ - 3, "has a second '...' in one subscript");
        word.dots = word.letters.size();
      } else {
        refuse(next_, "expects a letter, '...', ',' or '->'");
      }
    }
    return word;
  }

  // Those of `...` are numbered down to its last axis, so that they line up as in broadcasting.
  static Labels unnamed_labels(std::size_t count) {
    Labels labels;
    while (count > 0) labels += static_cast<char>(--count);
    return labels;
  }

  void read_input(const Shape& shape) {
    const std::size_t start = next_;
    Word word = read_word();
    const std::size_t named = word.letters.size();
    if (word.dots ? named > shape.size() : named != shape.size())
      refuse(start, fmt::format("names {} axes of operand {}, whose shape is {}", named,
                                inputs.size(), shape));
    const std::size_t unnamed = shape.size() - named, at = word.dots.value_or(0);
    word.letters.insert(at, unnamed_labels(unnamed));
    word.places.insert(word.places.begin() + static_cast<std::ptrdiff_t>(at), unnamed,
                       text_.find('.', start));
    most_unnamed_ = std::max(most_unnamed_, unnamed);

    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const char label = word.letters[axis];
      const Dim own = shape[axis], in_same_operand = shape[word.letters.find(label)];
      Dim& size = sizes_[label];
      const bool clashes = own == 1 || in_same_operand == 1
                               ? own != in_same_operand
                               : size != 1 && size != own && !may_be_equal(size, own);
      if (clashes)
        refuse(
            word.places[axis],
            fmt::format("finds the size {} along axis {} of operand {}, whose shape is {}, where "
                        "it had {} before",
                        own, axis, inputs.size(), shape,
                        in_same_operand != own ? in_same_operand : size));
      if (size == 1 || (own != 1 && own.is_constant())) size = own;
      ++uses_[label];
    }
    inputs.push_back(word.letters);
  }

  void read_output() {
    const Word word = read_word();
    for (std::size_t i = 0; i < word.letters.size(); ++i) {
      const char label = word.letters[i];
      if (uses_[label] == 0)
        refuse(word.places[i], fmt::format("has '{}' in its output but in no operand", label));
      if (word.letters.find(label) != i)
        refuse(word.places[i], fmt::format("has '{}' twice in its output", label));
    }
    output = word.letters;
    if (word.dots) output.insert(*word.dots, unnamed_labels(most_unnamed_));
  }

  void imply_output() {
    output = unnamed_labels(most_unnamed_);
    for (char label = 'A'; label <= 'z'; ++label)
      if (uses_[label] == 1) output += label;
  }

  std::string_view text_;
  std::size_t next_ = 0, most_unnamed_ = 0;
  std::array<Dim, label_count> sizes_;
  std::array<int, label_count> uses_{};
};

// An axis of size 1 broadcasts, so it is as if the operand did not have it.
Labels spanned_labels(const Labels& labels, const Shape& shape) {
  Labels spanned;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != 1) spanned += labels[axis];
  return spanned;
}

EinsumPath path_for(const Equation& equation, const std::vector<Shape>& shapes) {
  Network network{.output = set_of(equation.output)};
  for (std::size_t i = 0; i < shapes.size(); ++i)
    network.operands.push_back(set_of(spanned_labels(equation.inputs[i], shapes[i])));
  for (std::size_t label = 0; label < label_count; ++label)
    if (const Dim size = equation.size_of(static_cast<char>(label)); size != 1)
      network.sizes.emplace_back(label, static_cast<double>(estimate(size)));
  return contraction_order(network);
}

// An array whose axes have distinct labels.
struct Term {
  Array array;
  Labels labels;

  [[nodiscard]] Array in_order(const Labels& order) const {
    Ints axes;
    for (const char label : order) axes.push_back(static_cast<std::int64_t>(labels.find(label)));
    return transpose(array, Axes(axes));
  }

  void sum_all_but(const LabelSet& kept) {
    Ints axes;
    for (std::size_t axis = 0; axis < labels.size(); ++axis)
      if (!kept[labels[axis]]) axes.push_back(static_cast<std::int64_t>(axis));
    if (axes.empty()) return;
    const bool is_bool = array.dtype() == bool_;
    array = reduce(is_bool ? loops::Reduction::max : loops::Reduction::sum, array, axes);
    labels = among(labels, kept);
  }
};

Term term_of(const Equation& equation, Array x, const Labels& given) {
  for (std::size_t axis = 0; axis < given.size(); ++axis)
    if (shape_of(x)[axis] != 1) x = with_size("einsum", x, axis, equation.size_of(given[axis]));
  Labels labels = spanned_labels(given, shape_of(x));
  x = reshape(x, equation.shape_with(labels));

  for (std::size_t first = 0; first < labels.size();) {
    const char label = labels[first];
    const std::size_t second = labels.find(label, first + 1);
    if (second == Labels::npos) {
      ++first;
      continue;
    }
    x = diagonal(
        x, {.axis1 = static_cast<std::int64_t>(first), .axis2 = static_cast<std::int64_t>(second)});
    labels.erase(second, 1).erase(first, 1) += label;
  }
  return {x, labels};
}

// If the columns lie first in memory, this ends in a transpose, which the product absorbs.
Array as_matrices(const Equation& equation, const Term& term, const Labels& batch,
                  const Labels& rows, const Labels& columns) {
  if (!rows.empty() && !columns.empty() && term.labels.find(columns[0]) < term.labels.find(rows[0]))
    return matrix_transpose(as_matrices(equation, term, batch, columns, rows));
  Shape shape = equation.shape_with(batch);
  shape.append(Shape{equation.shape_with(rows).count(), equation.shape_with(columns).count()});
  return reshape(term.in_order(batch + rows + columns), shape);
}

// Their product, summed over every label but those `kept`.
Term multiply_terms(const Equation& equation, Term a, Term b, const LabelSet& kept) {
  a.sum_all_but(kept | set_of(b.labels));
  b.sum_all_but(kept | set_of(a.labels));
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  const Labels batch = among(a.labels, shared & kept), depth = among(a.labels, shared & ~kept),
               rows = among(a.labels, ~shared), columns = among(b.labels, ~shared);
  const Array left = as_matrices(equation, a, batch, rows, depth),
              right = as_matrices(equation, b, batch, depth, columns);
  const Labels labels = batch + rows + columns;
  return {reshape(depth.empty() ? left * right : matmul(left, right), equation.shape_with(labels)),
          labels};
}

}  // namespace

EinsumPath einsum_path(Subscripts subscripts, const std::vector<Shape>& shapes) {
  const CallSite site(subscripts.location);
  for (const Shape& shape : shapes) check_size({bool_, shape});
  return path_for(Equation(subscripts.text, shapes), shapes);
}

Array einsum(Subscripts subscripts, const std::vector<Array>& operands) {
  const Composing scope(operands, subscripts.location);
  std::vector<Shape> shapes;
  for (const Array& x : operands) shapes.push_back(shape_of(x));
  const Equation equation(subscripts.text, shapes);

  std::vector<Array> promoted = operands;
  promote("einsum", Domain::any, promoted);
  std::vector<Term> terms;
  for (std::size_t i = 0; i < promoted.size(); ++i)
    terms.push_back(term_of(equation, widened(promoted[i]), equation.inputs[i]));

  for (const auto& [i, j] : path_for(equation, shapes).steps) {
    Term a = std::move(terms[i]), b = std::move(terms[j]);
    for (const std::size_t used : {j, i})
      terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(used));
    LabelSet kept = set_of(equation.output);
    for (const Term& other : terms) kept |= set_of(other.labels);
    terms.push_back(multiply_terms(equation, std::move(a), std::move(b), kept));
  }

  Term& result = terms[0];
  result.sum_all_but(set_of(equation.output));
  const Array ordered = result.in_order(among(equation.output, set_of(result.labels)));
  return narrowed(reshape(ordered, equation.shape_with(equation.output)), promoted[0]);
}

}  // namespace cotan
