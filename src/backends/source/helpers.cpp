#include "backends/source/helpers.hpp"

#include "backends/source/expressions.hpp"
#include "core/error.hpp"
#include "core/sort_rows.hpp"
#include "ops/tape.hpp"

namespace cotan::detail {
namespace {

using loops::Reduction;

static_assert(sizeof(tapes::Header) == 16 && offsetof(tapes::Header, element_bytes) == 8);

constexpr std::string_view create_tape =
    R"($function u64 create_tape($global u64* heap, u64 capacity, i64 dtype, i64 bytes, i64 size) {
  const u64 most = (u64)1 << 40;  // more than any device has, and the count cannot wrap
  const u64 needed = (u64)size > most / bytes ? most : 16 + ((u64)size * bytes + 15) / 16 * 16;
  const u64 start = 16 + take_from_heap(heap, needed);
  if (start + needed > capacity) return 0;
  $global u64* header = heap + start / 8;
  header[0] = size;
  header[1] = bytes | dtype << 8;
  return (u64)(header + 2);
}
)";

constexpr std::string_view resize_tape =
    R"($function u64 resize_tape($global u64* heap, u64 capacity, u64 tape, i64 size) {
  $global u64* header = ($global u64*)tape - 2;
  if ((u64)size <= header[0]) {
    header[0] = size;
    return tape;
  }
  const i64 bytes = header[1] & 255;
  if ((u64)size <= capacity / bytes) {  // the newest tape of the heap grows where it is
    const u64 top = tape - (u64)(heap + 2) + (header[0] * bytes + 15) / 16 * 16;
    const u64 higher = tape - (u64)(heap + 2) + (size * bytes + 15) / 16 * 16;
    if (tape > (u64)heap && 16 + higher <= capacity && $swap(heap, top, higher) == top) {
      header[0] = size;
      return tape;
    }
  }
  const u64 larger = create_tape(heap, capacity, header[1] >> 8 & 255, bytes, size);
  const u64 words = larger != 0 ? (header[0] * bytes + 7) / 8 : 0;
  for (u64 i = 0; i < words; ++i) (($global word*)larger)[i] = (($global word*)tape)[i];
  return larger;
}
)";

constexpr std::string_view open_tape =
    R"($function u64 open_tape($global u64* heap, u64 capacity, u64 tape, i64 dtype, i64 bytes, i64 size) {
  if (tape != 0) return tape;
  const u64 zeros = create_tape(heap, capacity, dtype, bytes, size);
  const word zero = {{0}};
  for (i64 i = 0; zeros != 0 && i < (size * bytes + 7) / 8; ++i) (($global word*)zeros)[i] = zero;
  return zeros;
}
)";

constexpr std::string_view release_tapes =
    R"($function i64 release_tapes($global u64* heap, u64 capacity, i64 mark) {
  if (heap[0] > heap[1]) heap[1] = heap[0];
  return heap[0] = mark;
}
)";

// `$NAME` stands for the number of a dtype. The sum of two halves is exact in f32.
constexpr std::string_view add_tapes_source =
    R"(static f32 widened(u16 x, bool is_bf16) {
  const int exponent = x >> 10 & 31, fraction = x & 1023;
  if (is_bf16) return (either32){.bits = (u32)x << 16}.real;
  const f32 size = exponent == 31 ? (fraction != 0 ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf(fraction, -24) : ldexpf(1024 + fraction, exponent - 25);
  return x >> 15 ? -size : size;
}

static u16 narrowed(f32 x, bool is_bf16) {
  const u32 bits = (either32){.real = x}.bits;
  int exponent = 0;
  if (x != x) return 0x7fff;
  if (is_bf16) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  if (fabsf(x) >= 65520) return (bits >> 16 & 0x8000) | 0x7c00;
  frexpf(fmaxf(fabsf(x), 0x1p-14f), &exponent);
  return (bits >> 16 & 0x8000) | (((exponent + 13) << 10) + (int)rintf(ldexpf(fabsf(x), 11 - exponent)));
}

static bool add_tapes(u64* heap, u64 capacity, const u64* a, const u64* b, u64* sums, i64 count) {
  for (i64 i = 0; i < count; ++i) {
    const u64 x = a[i], y = b[i];
    sums[i] = x | y;
    if (x == 0 || y == 0) continue;
    const i64 size = ((u64*)x)[-2], bytes = ((u64*)x)[-1] & 255, dtype = ((u64*)x)[-1] >> 8 & 255;
    const u64 sum = sums[i] = create_tape(heap, capacity, dtype, bytes, size);
    if (sum == 0) return false;
    if (dtype == $TAPE && !add_tapes(heap, capacity, (u64*)x, (u64*)y, (u64*)sum, size)) return false;
    for (i64 k = 0; dtype != $TAPE && k < size; ++k) {
      const bool is_bf16 = dtype == $BF16;
      if (bytes == 8) ((f64*)sum)[k] = ((f64*)x)[k] + ((f64*)y)[k];
      if (bytes == 4) ((f32*)sum)[k] = ((f32*)x)[k] + ((f32*)y)[k];
      if (bytes == 2) ((u16*)sum)[k] = narrowed(widened(((u16*)x)[k], is_bf16) + widened(((u16*)y)[k], is_bf16), is_bf16);
    }
  }
  return true;
}
)";

// Heapsort, which needs no stack. Items that tie are equal.
static_assert(SortItem::key32 == SortItem{0} && SortItem::key64_then_position == SortItem{3});
constexpr std::string_view sort_rows_source =
    R"(static bool precedes(const u8* row, i64 bytes, i64 i, i64 j) {
  if (bytes == 4) return ((const u32*)row)[i] < ((const u32*)row)[j];
  const u64 *a = (const u64*)(row + i * bytes), *b = (const u64*)(row + j * bytes);
  return a[0] < b[0] || (bytes == 16 && a[0] == b[0] && a[1] < b[1]);
}

static void exchange(u8* row, i64 bytes, i64 i, i64 j) {
  u32 *a = (u32*)(row + i * bytes), *b = (u32*)(row + j * bytes);
  for (i64 k = 0; k < bytes / 4; ++k) {
    const u32 held = a[k];
    a[k] = b[k];
    b[k] = held;
  }
}

static void sift_down(u8* row, i64 bytes, i64 at, i64 end) {
  for (i64 child = 2 * at + 1; child < end; at = child, child = 2 * at + 1) {
    child += child + 1 < end && precedes(row, bytes, child, child + 1);
    if (!precedes(row, bytes, at, child)) return;
    exchange(row, bytes, at, child);
  }
}

static void sort_rows(i64 item, void* items, void* scratch, i64 rows, i64 length, i64 wanted) {
  const i64 bytes = item == 0 ? 4 : item == 3 ? 16 : 8;
  for (u8* row = (u8*)items; rows-- > 0; row += length * bytes) {
    for (i64 i = length / 2; i-- > 0;) sift_down(row, bytes, i, length);
    for (i64 end = length; end-- > 1; sift_down(row, bytes, 0, end)) exchange(row, bytes, 0, end);
  }
}
)";

// The same steps as on the CPU: an estimate, and then Halley's method.
constexpr std::string_view erfinv = R"($function f64 erfinv(f64 x) {
  const f64 size = fabs(x), half_root_pi = 0.88622692545275801;
  if (size == 1) return x / 0.0;
  if (size < 1e-9) return x * half_root_pi;
  const f64 log_gap = log1p(-size) + log1p(size), middle = 4.3307467507998733 + log_gap / 2;
  f64 y = size < 1e-3 ? size : sqrt(sqrt(middle * middle - log_gap / 0.147) - middle);
  for (int i = 0; i < 4; ++i) {
    const f64 step = (size < 0.5 ? erf(y) - size : (1 - size) - erfc(y)) * exp(y * y) * half_root_pi;
    y -= step / (1 + y * step);
  }
  return copysign(y, x);
}
)";

void replace_all(std::string& text, std::string_view name, std::string_view value) {
  for (std::size_t at = 0; (at = text.find(name, at)) != std::string::npos; at += value.size())
    text.replace(at, name.size(), value);
}

}  // namespace

std::string SourceHelpers::define(std::string name, std::string source) {
  if (!names_.insert(name).second) return name;
  replace_all(source, "$function ", dialect_.function);
  replace_all(source, "$global ", dialect_.global);
  replace_all(source, "$swap", dialect_.compare_exchange_64);
  text_ += '\n' + source;
  return name;
}

std::string SourceHelpers::pack(DType dtype, std::int64_t count) {
  const std::string name = fmt::format("{}x{}", c_type(dtype), count);
  return define(
      name, fmt::format("typedef struct {} {{ {} elements[{}]; }} {};\n",
                        fmt::format(fmt::runtime(dialect_.aligned),
                                    std::min<std::size_t>(widest_access, count * itemsize(dtype))),
                        c_type(dtype), count, name));
}

std::string SourceHelpers::atomic(Reduction reduction, DType dtype) {
  const std::string name =
      fmt::format("atomic_{}_{}", loops::name_of(combining_op(reduction, dtype)), dtype);
  const std::string_view type = c_type(dtype);
  const std::string head =
      fmt::format("$function void {0}($global {1}* at, {1} value) {{\n", name, type);
  if (dialect_.is_cuda && reduction == Reduction::sum && itemsize(dtype) >= 4)
    return define(name, head + fmt::format("  atomicAdd(({0}*)at, ({0})value);\n}}\n",
                                           dtype == i64 ? "u64" : type));
  if (dialect_.is_cuda && reduction == Reduction::max && dtype == i64)
    return define(name, head + "  atomicMax(at, value);\n}\n");

  // Any other swaps the word that holds it, until no other thread has come between.
  const bool is_wide = itemsize(dtype) == 8;
  const DType word = is_wide ? u64 : u32;
  return define(
      name,
      head + fmt::format(R"(  $global {0}* word = ($global {0}*)((u64)at & ~(u64){1});
  const {0} shift = ((u64)at & {1}) * 8, mask = ~({0})0 >> {2} << shift;
  for ({0} seen = *word, assumed = ~seen; seen != assumed;) {{
    assumed = seen;
    const {0} bits = assumed >> shift;
    const {3} old = ({3})({4}), total = ({3})({5});
    seen = {6}(word, assumed, (assumed & ~mask) | (({0})({7}) << shift & mask));
  }}
}}
)",
                         word, itemsize(word) - 1, 8 * (itemsize(word) - itemsize(dtype)), type,
                         c_bitcast(dialect_, "bits", word, dtype),
                         c_combine(dialect_, reduction, dtype, "old", "value"),
                         is_wide ? dialect_.compare_exchange_64 : dialect_.compare_exchange_32,
                         c_bitcast(dialect_, "total", dtype, word)));
}

std::string SourceHelpers::record_failure() {
  return define(
      "record_failure",
      fmt::format(
          R"($function void record_failure($global u32* flag, $global i64* report, i64 check, i64 value, i64 limit) {{
  if ({}(flag, 0U, 1U) != 0) return;
  report[0] = check;
  report[1] = value;
  report[2] = limit;
}}
)",
          dialect_.compare_exchange_32));
}

std::string SourceHelpers::tape_function(std::string_view name) {
  if (name == "mark_tapes")
    return define("mark_tapes",
                  "$function i64 mark_tapes($global u64* heap, u64 capacity) { return *heap; }\n");
  if (name == "release_tapes") return define("release_tapes", std::string(release_tapes));
  // Bytes may stand for any type, so these move a tape of any.
  define("word", "typedef " + pack(u8, 8) + " word;\n");
  define("take_from_heap", fmt::format("$function u64 take_from_heap($global u64* heap, u64 bytes) "
                                       "{{ return {}(heap, bytes); }}\n",
                                       dialect_.is_cuda ? "atomicAdd" : "atom_add"));
  define("create_tape", std::string(create_tape));
  if (name == "create_tape") return "create_tape";
  if (name == "resize_tape") return define("resize_tape", std::string(resize_tape));
  if (name == "open_tape") return define("open_tape", std::string(open_tape));
  bug(fmt::format("a kernel calls {}, which only the host has", name));
}

std::string SourceHelpers::add_tapes() {
  tape_function("create_tape");
  std::string source(add_tapes_source);
  replace_all(source, "$TAPE", std::to_string(static_cast<int>(tape_dtype)));
  replace_all(source, "$BF16", std::to_string(static_cast<int>(bf16)));
  return define("add_tapes", source);
}

std::string SourceHelpers::sort_rows() {
  return define("sort_rows", std::string(sort_rows_source));
}

void SourceHelpers::require_erfinv() {
  if (!dialect_.is_cuda) define("erfinv", std::string(erfinv));
}

}  // namespace cotan::detail
