// Functions that are given by samples or coefficients: differences, integrals and interpolation.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

struct DiffOptions {
  detail::NamedOnly named_only = {};
  std::int64_t n = 1;  // how many times
  std::int64_t axis = -1;
  Array prepend = {}, append = {};  // joined to `x` first; a scalar is one entry
};
/// Each entry less the one before it. For bools, whether they differ.
Array diff(Operand x, const DiffOptions& options = {});

struct SpacingOptions {
  detail::NamedOnly named_only = {};
  Array x = {};   // where the samples lie: a vector along the axis, or an array of their rank
  Array dx = {};  // or else the step between them, by default 1
  std::int64_t axis = -1;
};
/// The integral along an axis, by the trapezoidal rule.
Array trapezoid(Operand y, const SpacingOptions& options = {});
/// The slope along an axis, by central differences, and by one-sided ones at the ends.
Array gradient(Operand y, const SpacingOptions& options = {});

struct InterpOptions {
  detail::NamedOnly named_only = {};
  Array left = {}, right = {};  // the values outside the knots; by default, those at the ends
  Array period = {};            // with one, the knots may be in any order
};
/// At each `x`, the broken line through `values` at ascending `knots`.
Array interp(Operand x, Operand knots, Operand values, const InterpOptions& options = {});

struct UnwrapOptions {
  detail::NamedOnly named_only = {};
  std::int64_t axis = -1;
  double period = 6.283185307179586;
};
/// Adds whole periods, so that no step along the axis is more than half of one.
Array unwrap(Operand x, const UnwrapOptions& options = {});

/// A polynomial at `x`. Its coefficients run along their first axis, from the highest power.
Array polyval(Operand coefficients, Operand x);

/// `base` to the powers that `linspace` gives.
Array logspace(Operand start, Operand stop, Dim count = 50, Operand base = 10.0);
/// `count` values in a constant ratio, from `start` to `stop`, which have the same sign.
Array geomspace(Operand start, Operand stop, Dim count = 50);

}  // namespace cotan
