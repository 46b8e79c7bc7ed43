// What the tests of the transforms share.
#pragma once

#include <cotan/cotan.hpp>

#include <gtest/gtest.h>

namespace ct = cotan;
using ct::Array;
using Values = std::vector<double>;

inline double value(const Array& x) { return x.item<double>(); }
inline Values values(const Array& x) { return x.to_vector<double>(); }

/// The message of the Error that `action` throws, or "no error".
inline std::string error_of(ct::detail::FunctionRef<void()> action) {
  try {
    action();
  } catch (const ct::Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(expression, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error_of([&] { (void)(expression); }))

/// Expects an Error that holds `part` and blames this line, so the statement must fit on one.
#define EXPECT_ERROR_HERE(expression, part)                                                 \
  do {                                                                                      \
    const std::string message = error_of([&] { (void)(expression); });                      \
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, message);                               \
    EXPECT_PRED_FORMAT2(testing::IsSubstring, ".cpp:" + std::to_string(__LINE__), message); \
  } while (false)

inline std::string type_of(const Array& x) { return to_string(ct::Spec{x.dtype(), x.shape()}); }
