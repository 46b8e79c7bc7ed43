// Element types, their promotion, and the defaults that untyped data takes.
#pragma once

#include <cotan/error.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <type_traits>

namespace cotan {

/// f16 and bf16 are for storage: each op on them computes in f32, and rounds its result.
enum class DType : std::uint8_t {
  bool_,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64
};
using enum DType;

constexpr bool is_floating(DType dtype) { return dtype >= f16 && dtype <= f64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= i8 && dtype <= i64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= u8 && dtype <= u64; }
constexpr bool is_integer(DType dtype) { return dtype >= i8 && dtype <= u64; }

/// The bytes that one element takes.
constexpr std::size_t itemsize(DType dtype) {
  constexpr std::uint8_t sizes[] = {1, 1, 2, 4, 8, 1, 2,
                                    4, 8, 2, 2, 4, 8, 8};  // the last is internal
  return sizes[static_cast<std::size_t>(dtype)];
}

/// The dtype that holds the C++ type `T`.
template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
inline constexpr DType dtype_of = [] {
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return bool_;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (std::is_signed_v<T>)
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
}();

/// "bool", "i32", "f64" and so on.
[[nodiscard]] std::string_view to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

/// The dtype of an operation on typed arrays of `a` and `b`, by JAX's table.
[[nodiscard]] DType promote_types(DType a, DType b);

/// The dtypes that scalars, braced lists, `zeros` and the like take: f32 and i32 at first.
[[nodiscard]] DType default_float();
[[nodiscard]] DType default_int();

/// Sets the default float (f32 or f64), the default integer (i32 or i64) or both, for the process.
void set_default_dtypes(DType first, std::optional<DType> second = {},
                        Location location = Location::current());

/// As `set_default_dtypes`, for this thread while the object lives.
class [[nodiscard]] DefaultDtypes {
 public:
  explicit DefaultDtypes(DType first, std::optional<DType> second = {},
                         Location location = Location::current());
  DefaultDtypes(const DefaultDtypes&) = delete;
  DefaultDtypes& operator=(const DefaultDtypes&) = delete;
  ~DefaultDtypes();

 private:
  std::optional<DType> outer_float_, outer_int_;
};

namespace detail {

template <class T>
concept Number = std::is_arithmetic_v<T>;
template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

/// One number. Floats are held in `real`; integers and bools are extended to 64 bits in `integer`.
struct Scalar {
  DType dtype = i64;
  union {
    std::int64_t integer = 0;
    double real;
  };

  Scalar() = default;
  template <Number T>
  Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      dtype = f64;
      real = static_cast<double>(value);
    } else {
      integer = static_cast<std::int64_t>(+value);
      if (std::is_same_v<T, bool>) dtype = bool_;
      if (std::is_unsigned_v<T> && integer < 0) dtype = u64;
    }
  }
};

}  // namespace detail
}  // namespace cotan
