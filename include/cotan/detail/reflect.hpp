// The fields of a plain struct, and their names, with no help from its author.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace cotan::detail {

inline constexpr std::size_t max_fields = 32;

/// Stands for the initialiser of any one field.
template <std::size_t>
struct AnyField {
  template <class T>
  operator T() const;
};

template <class Derived>
struct AnyBase {
  template <class T>
    requires(std::is_base_of_v<T, Derived> && !std::is_same_v<T, Derived>)
  operator T() const;
};

// These only ask whether an initialiser compiles, so its style is of no concern.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/// The number of fields, or 0 if a structured binding could not name them. It counts downward,
/// because too few initialisers also fail when a field has no default constructor.
template <class T, std::size_t... I>
constexpr std::size_t count_fields(std::index_sequence<I...> /*all_but_one*/) {
  constexpr std::size_t count = sizeof...(I) + 1;
  if constexpr (requires { T{AnyField<0>(), AnyField<I>()...}; }) {
    constexpr bool has_base = requires { T{AnyBase<T>(), AnyField<I>()...}; };
    // Braces count each element of a C array as a field. Parentheses do not.
    constexpr bool has_c_array = !requires { T(AnyField<0>(), AnyField<I>()...); };
    return has_base || has_c_array || count > max_fields ? 0 : count;
  } else if constexpr (count > 1) {
    return count_fields<T>(std::make_index_sequence<count - 2>());
  } else {
    return 0;
  }
}

#pragma GCC diagnostic pop

template <class T>
inline constexpr std::size_t field_count = count_fields<T>(std::make_index_sequence<max_fields>());

/// An aggregate whose fields can be listed. Being assignable, it has no const or reference ones.
template <class T>
concept Reflectable = std::is_class_v<T> && std::is_aggregate_v<T> &&
                      std::is_copy_assignable_v<T> && (field_count<T> > 0);

/// Calls `visit` with all the fields of `object`.
template <Reflectable T, class Visit>
constexpr auto with_fields(const T& object, Visit visit) {
#define COTAN_BIND(count, ...)             \
  if constexpr (field_count<T> == count) { \
    const auto& [__VA_ARGS__] = object;    \
    return visit(__VA_ARGS__);             \
  }
  // clang-format off
  COTAN_BIND(1, a)
  COTAN_BIND(2, a,b)
  COTAN_BIND(3, a,b,c)
  COTAN_BIND(4, a,b,c,d)
  COTAN_BIND(5, a,b,c,d,e)
  COTAN_BIND(6, a,b,c,d,e,f)
  COTAN_BIND(7, a,b,c,d,e,f,g)
  COTAN_BIND(8, a,b,c,d,e,f,g,h)
  COTAN_BIND(9, a,b,c,d,e,f,g,h,i)
  COTAN_BIND(10, a,b,c,d,e,f,g,h,i,j)
  COTAN_BIND(11, a,b,c,d,e,f,g,h,i,j,k)
  COTAN_BIND(12, a,b,c,d,e,f,g,h,i,j,k,l)
  COTAN_BIND(13, a,b,c,d,e,f,g,h,i,j,k,l,m)
  COTAN_BIND(14, a,b,c,d,e,f,g,h,i,j,k,l,m,n)
  COTAN_BIND(15, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o)
  COTAN_BIND(16, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p)
  COTAN_BIND(17, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q)
  COTAN_BIND(18, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r)
  COTAN_BIND(19, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s)
  COTAN_BIND(20, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t)
  COTAN_BIND(21, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u)
  COTAN_BIND(22, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v)
  COTAN_BIND(23, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w)
  COTAN_BIND(24, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x)
  COTAN_BIND(25, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y)
  COTAN_BIND(26, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z)
  COTAN_BIND(27, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A)
  COTAN_BIND(28, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B)
  COTAN_BIND(29, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B,C)
  COTAN_BIND(30, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B,C,D)
  COTAN_BIND(31, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B,C,D,E)
  COTAN_BIND(32, a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,A,B,C,D,E,F)
  // clang-format on
#undef COTAN_BIND
}

/// A `T` that is never constructed, but whose fields have constant addresses. Unlike an `extern`
/// declaration, it works for a struct that is local to a function.
template <class T>
union Unmade {
  char nothing = 0;
  T object;
  constexpr Unmade() {}
  constexpr ~Unmade() {}
};
template <class T>
inline constexpr Unmade<T> unmade;

struct FieldAddresses {
  const void* of[max_fields];
};
template <class T>
inline constexpr FieldAddresses field_addresses = with_fields(
    unmade<T>.object, [](const auto&... fields) { return FieldAddresses{{&fields...}}; });

template <const void* address>
constexpr const char* spell() {
  return __PRETTY_FUNCTION__;
}

/// Text whose last identifier is the name of field `I`. It is trimmed only when a path is printed,
/// which is far cheaper than doing so in the compiler.
template <class T, std::size_t I>
inline constexpr const char* field_spelling = spell<field_addresses<T>.of[I]>();

}  // namespace cotan::detail
