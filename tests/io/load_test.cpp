// Files that others wrote: the samples in files/, and damaged ones that are made here.
#include "io/scratch.hpp"

#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <cstring>
#include <numeric>
#include <thread>

#include <fmt/format.h>

namespace cotan::test {
namespace {

using Json = nlohmann::json;

const fs::path samples = io_folder / "files";

Host host_of(const Json& expected) {
  const std::map<std::string, DType> dtypes{{"bool", bool_},  {"uint8", u8},    {"int32", i32},
                                            {"int64", i64},   {"float16", f16}, {"bfloat16", bf16},
                                            {"float32", f32}, {"float64", f64}};
  Host host{dtypes.at(expected["dtype"].get<std::string>())};
  for (const Json& size : expected["shape"]) host.shape.push_back(size.get<std::int64_t>());
  for (const Json& value : expected["values"])
    host.values.push_back(value.is_string()    ? std::stold(value.get<std::string>())
                          : value.is_boolean() ? Real(value.get<bool>())
                                               : value.get<Real>());
  return host;
}

void expect_as_described(const Array& array, const Json& expected) {
  EXPECT_TRUE(matches(to_host(array), host_of(expected), {0, 0, 0, true}));
  EXPECT_EQ(array.device(), array.ndim() > 0 ? default_device() : cpu());
}

// Gives the number of samples with this extension.
int check_samples(std::string_view extension) {
  int count = 0;
  const Json index = Json::parse(contents_of(samples / "expected.json"));
  for (const auto& [name, expected] : index.get_ref<const Json::object_t&>()) {
    if (!name.ends_with(extension)) continue;
    SCOPED_TRACE(name);
    ++count;
    const fs::path path = samples / name;
    if (expected.contains("refuse")) {
      const auto kind = expected["refuse"].get<std::string>();
      EXPECT_ERROR(io::load_all(path), name + "\": ");
      EXPECT_ERROR(io::load_all(path), kind == "truncated"      ? "it is truncated"
                                       : kind == "object_dtype" ? "Python objects"
                                                                : "dtype is structured");
    } else if (!expected.contains("arrays")) {
      expect_as_described(io::load(path), expected);
    } else {
      const io::Reader reader(path);
      const Named arrays = io::load_all(path);
      EXPECT_EQ(arrays.size(), expected["arrays"].size());
      EXPECT_EQ(reader.names().size(), arrays.size());
      for (const auto& [key, described] : expected["arrays"].get_ref<const Json::object_t&>()) {
        expect_as_described(io::load(path, key), described);
        expect_as_described(arrays.at(key), described);
        EXPECT_EQ(reader.spec(key), (Spec{host_of(described).dtype, host_of(described).shape}));
      }
      EXPECT_TRUE(Json(reader.metadata()) == expected.value("metadata", Json::object()));
    }
  }
  return count;
}

TEST(Samples, L1_Npy) { EXPECT_EQ(check_samples(".npy"), 17); }
TEST(Samples, L2_Npz) { EXPECT_EQ(check_samples(".npz"), 4); }

TEST(Samples, L3_Safetensors) {
  EXPECT_EQ(check_samples(".safetensors"), 5);
  const Array ids = io::load(samples / "unaligned.safetensors", "ids");
  EXPECT_EQ((ids * ids).to_vector<int>(), (std::vector{25, 36}));
  EXPECT_NEAR(sum(io::load(samples / "unaligned.safetensors", "w")).item<float>(), 0.85, 1e-6);

  const Json index = Json::parse(contents_of(samples / "expected.json"));
  for (const char* name : {"bf16.safetensors", "mixed.safetensors", "unaligned.safetensors"})
    for (const auto& [key, array] : io::load_all(samples / name)) {
      SCOPED_TRACE(name + (": " + key));
      Host negated = host_of(index[name]["arrays"][key]);
      for (Real& value : negated.values) value = -value;
      expect_result(OP(-a), {array}, negated, {0, 0});
    }
}

class Loading : public InScratchFolder {
 protected:
  /// Expects an error that names the file, and that no array was given memory.
  void expect_refused(const std::string& contents, const std::string& reason) const {
    const fs::path path = file_of(contents);
    std::string message;
    EXPECT_EQ(counted([&] { message = message_of([&] { (void)io::load_all(path); }); }).buffers, 0);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, message);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, path.string(), message);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "at load_test.cpp:", message);
  }

  [[nodiscard]] std::string npz_of(const Named& arrays, bool compress = false) const {
    io::save(folder / "whole.npz", arrays, {.compress = compress});
    return contents_of(folder / "whole.npz");
  }
};

std::string header(const char* dtype, const std::string& shape, const char* order = "False") {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}}}\n", dtype, order, shape);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// Offsets in an entry of a zip file's directory.
enum ZipField : std::uint8_t { method = 10, compressed_size = 20, full_size = 24 };

std::string with_field(std::string zip, ZipField field, std::uint32_t value) {
  std::memcpy(&zip[zip.rfind("PK\1\2") + field], &value, field == method ? 2 : 4);
  return zip;
}

TEST_F(Loading, ColumnMajorInBlocksOfAnyShape) {
  const std::vector<std::array<int, 3>> shapes{
      {700, 3, 301}, {3, 100'000, 2}, {1, 1, 5}, {4, 0, 2}};
  for (const auto [a, b, c] : shapes) {
    std::vector<int> on_disk(static_cast<std::size_t>(a * b * c)), expected;
    std::iota(on_disk.begin(), on_disk.end(), 0);
    for (int& value : on_disk) value = static_cast<int>(__builtin_bswap32(value));
    for (int i = 0; i < a * b * c; ++i)
      expected.push_back(i / (b * c) + i / c % b * a + i % c * a * b);
    const std::string shape = fmt::format("({}, {}, {})", a, b, c);
    const Array loaded = io::load(file_of(npy(header(">i4", shape, "True"), raw(on_disk))));
    EXPECT_EQ(loaded.shape(), (Shape{a, b, c}));
    EXPECT_TRUE(loaded.to_vector<int>() == expected) << shape;
  }
}

TEST_F(Loading, AnyByteButZeroIsTrue) {
  const std::string bytes("\0\1\2\x80\xff", 5);
  for (const std::string& contents :
       {npy(header("|b1", "(5,)"), bytes),
        safetensors(R"({"b":{"dtype":"BOOL","shape":[5],"data_offsets":[0,5]}})", bytes)}) {
    const Array loaded = io::load(file_of(contents));
    EXPECT_EQ(sum(loaded).item<int>(), 4);
    EXPECT_EQ((!loaded).to_vector<int>(), (std::vector{1, 0, 0, 0, 0}));
  }
}

TEST_F(Loading, HeadersAsOtherWritersSpellThem) {
  for (const std::string& contents :
       {npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":">u2"})", "\2\1\4\3"),
        npy("{ 'descr' : '=u2' , 'shape' : ( 1 , 2 , ) , 'fortran_order' : True , }", "\1\2\3\4"),
        safetensors(R"({"__metadata__": null, "x": {"data_offsets": [0, 4], "shape": [1, 2],
                       "later": {"shape": [-1.5, "a"]}, "dtype": "U16"}})",
                    "\1\2\3\4")})
    EXPECT_TRUE(matches(to_host(io::load(file_of(contents))), {u16, {1, 2}, {0x201, 0x403}}));
}

TEST_F(Loading, OneMemberIsReadWithoutTheOthers) {
  const Named arrays{{"bad", array(std::vector<char>(100, 'x'))}, {"good", array({1, 2})}};
  const fs::path path = file_of(replaced(npz_of(arrays), "xxxx", "xxxy"));
  EXPECT_EQ(io::load(path, "good").to_vector<int>(), (std::vector{1, 2}));
  EXPECT_EQ(io::Reader(path).spec("bad").shape, Shape{100});
  EXPECT_ERROR(io::load(path, "bad"), "it is damaged");

  const io::Reader reader(file_of(safetensors(
      R"({"a":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]},
          "b":{"dtype":"U8","shape":[],"data_offsets":[1,2]}})",
      "\1\7")));
  EXPECT_EQ(reader.load("b").item<int>(), 7);
  EXPECT_TRUE(reader.contains("a") && !reader.contains("c"));
  EXPECT_ERROR(reader.load("a"), R"(its dtype is "F8_E4M3", which cotan lacks)");
  EXPECT_ERROR(reader.spec("c\n\xff"), R"(cannot load "c\n\xff" from)");
  EXPECT_ERROR(reader.load("c"), R"(no array has that name. The file holds 2 arrays: "a", "b")");
  EXPECT_ERROR(io::load(path), "Name one, or use load_all");
}

TEST_F(Loading, AReaderKeepsItsFileAndServesThreads) {
  for (const char* name : {"a.npz", "a.safetensors"}) {
    const Array x = wave({20'000}), y = wave({20'000}, 1);
    io::save(folder / name, {{"x", x}, {"y", y}});
    const io::Reader reader(folder / name);
    io::save(folder / name, {{"z", 1}});
    const auto check = [&](const char* key, const Array& expected) {
      for (int i = 0; i < 50; ++i)
        EXPECT_TRUE(reader.load(key).to_vector<float>() == expected.to_vector<float>());
    };
    const std::jthread other([&] { check("x", x); });
    check("y", y);
  }
}

TEST_F(Loading, AFileThatShrinksWhileOpen) {
  for (const char* name : {"a.npy", "a.npz", "a.safetensors"}) {
    io::save(folder / name, wave({10'000}));
    const io::Reader reader(folder / name);
    fs::resize_file(folder / name, 1000);
    EXPECT_ERROR(reader.load("arr_0"), "it was truncated while it was open");
  }
}

TEST_F(Loading, WhatIsNoFileOfArrays) {
  EXPECT_ERROR(io::load(folder / "absent.npy"), "absent.npy\": No such file");
  EXPECT_ERROR(io::load(folder), "it is a folder");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_ERROR(io::load(folder / "pipe"), "not a plain file");
  EXPECT_ERROR(io::load((samples / "u8.npy").string() + '\0'), "NUL");
  expect_refused("", "it has only 0 bytes");
  expect_refused("<html>\n\xff not found", R"(it starts with "<html>\n\xff not fou...")");
  expect_refused("version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
  expect_refused(replaced(npz_of({{"model/data", 1}}), ".npy", ".pkl"), "torch.save");
}

TEST_F(Loading, BadNpy) {
  const std::string data(400, '\0');
  expect_refused(npy(header("<f4", "(1000000, 1000000)"), data), "4000000000000 bytes, and 400");
  expect_refused(npy(header("<f4", "(99,)"), data), "it is too long");
  expect_refused(npy(header("<f4", "(4294967296, 4294967296)")), "overflows");
  expect_refused(npy(header("<f4", "(0, 18446744073709551615)")), "overflows");
  expect_refused(npy(header("<f4", "(18446744073709551616,)")), "should have a size");
  expect_refused(npy(header("<f4", "(-1,)")), R"(should have a size where it has "-1,)");
  expect_refused(npy(header("<f4", "(" + replaced(std::string(33, '.'), ".", "1,") + ")")),
                 "33 axes");
  expect_refused(npy(header("<f4", "(100,)", "0"), data), "True or False");
  expect_refused(npy(header("<f4", "(100,)") + "x", data), "nothing more");
  expect_refused(npy(header("<f4", "(100,), 'shape': (100,)"), data), "repeated key");
  expect_refused(npy("{'descr': '<f4'}"), "lacks one of");
  expect_refused(npy("{'descr"), "should have a string");
  expect_refused(npy(header("<c8", "(50,)"), data), "complex numbers");
  expect_refused(npy(header("<U1", "(100,)"), data), "strings");
  expect_refused(npy(header("<V2", "(200,)"), data), "bfloat16");
  expect_refused(npy(header("<f16", "(25,)"), data), "cotan lacks");
  expect_refused(npy(header("", "(25,)"), data), "cotan lacks");
  expect_refused(std::string("\x93NUMPY\4\0\0\0\0\0", 12), "version 4.0");
  expect_refused(std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "the limit is 65535");
}

TEST_F(Loading, BadNpz) {
  const Named one{{"x", array(std::vector<std::uint8_t>(1000))}};
  const std::string stored = npz_of(one), packed = npz_of(one, true);
  expect_refused(replaced(stored, "(1000,)", "(9000,)"), "9000 bytes, and 1000 follow");
  expect_refused(with_field(stored, full_size, 1 << 30), "cannot hold");
  expect_refused(with_field(packed, full_size, 1 << 30), "cannot hold");
  expect_refused(with_field(stored, compressed_size, 1 << 30), "its members overlap");
  expect_refused(with_field(packed, method, 12), "only deflate is read");
  expect_refused(replaced(stored, "NUMPY", "NOTES"), "not in the .npy format");
  expect_refused(replaced(npz_of({{"x", 1}, {"y", 2}}), "y.npy", "x.npy"),
                 R"(two arrays named "x")");
}

// The .npy header and the zip directory agree on 30 MB, and deflate could pack that in what is
// there.
TEST_F(Loading, ACompressedMemberThatPromisesTooMuch) {
  const std::string start = npy(header("|u1", "(30000000,)")),
                    member = start + std::string(60'000, 'x');
  const auto size = static_cast<std::uint16_t>(member.size());
  const std::string one_block =
      "\1" + raw<std::uint16_t>({size, static_cast<std::uint16_t>(~size)}) + member;

  // A stored member that is as long lends its place in an archive.
  const std::size_t header_size = 128;
  std::string zip = npz_of({{"x", array(std::vector<char>(one_block.size() - header_size))}});
  zip.replace(zip.find("\x93NUMPY"), one_block.size(), one_block);
  zip = with_field(with_field(zip, method, 8), full_size, start.size() + 30'000'000);
  EXPECT_EQ(io::Reader(file_of(zip)).spec("x").shape, Shape{30'000'000});
  expect_refused(zip, "it is damaged");
}

TEST_F(Loading, BadSafetensors) {
  const auto entry = [](const char* name, const std::string& shape, const char* offsets) {
    return fmt::format(R"("{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{}]}})", name, shape,
                       offsets);
  };
  const auto refused = [&](const std::string& items, const std::string& reason) {
    expect_refused(safetensors("{" + items + "}", std::string(400, '\0')), reason);
  };
  const std::string first = entry("a", "50", "0,200") + ",";
  refused(entry("a", "1000000,1000000", "0,4000000000000"), "promises 4000000000000 bytes");
  refused(entry("a", "1000000,1000000", "0,400"), "its data_offsets span 400");
  refused(entry("a", "4294967296,4294967296", "0,0"), "overflows");
  refused(entry("a", "50", "0,200"), "it is too long");
  refused(first + entry("b", "75", "100,400"), R"(the data of "a" and "b" overlap)");
  refused(first + entry("b", "25", "300,400"), R"(a gap before "b")");
  refused(first + entry("a", "50", "200,400"), R"(two arrays named "a")");
  refused(first + entry("\\u0061", "50", "200,400"), R"(two arrays named "a")");
  refused(entry("a", "100", "-4,396"), R"("data_offsets" of "a" has a negative number)");
  refused(entry("a", "100", "400,0"), "are not a start and an end");
  refused(entry("a", "100", ""), "are not a start and an end");
  refused(entry("a", "1e2", "0,400"), R"(has "1e2" in the place of a size)");
  refused(entry("a", "[100]", "0,400"), "has a list in the place of a size");
  refused(entry("a", replaced(std::string(32, '.'), ".", "1,") + "100", "0,400"), "more than 32");
  refused(entry("\xff", "100", "0,400"), "not JSON in UTF-8");
  refused(R"("a":{"dtype":"F32","shape":[100]})", "lacks one of");
  refused(R"("a":{"shape":[1],"shape":[100]})", R"(has "shape" of "a" twice)");
  refused(R"("a":{"dtype":"F32","dtype":"I32"})", R"(has "dtype" of "a" twice)");
  refused(R"("a":1)", "has a number in the place of an object");
  refused(R"("__metadata__":{"step":1})", "has a number in the place of a string");
  refused(R"("__metadata__":{"k":"a","k":"b"})", "twice");
  refused(R"("__metadata__":{},"__metadata__":{})", "twice");
  refused(R"("a":{"x":)" + std::string(1'000'000, '['), "nested more than 8 deep");
  expect_refused(raw<std::uint64_t>({100'000'001}) + "{}", "the limit is 100000000");
  expect_refused(raw<std::uint64_t>({99'000'000}) + "{}", "it ends inside its header");
}

TEST_F(Loading, EveryTruncationIsRefused) {
  for (const char* name : {"header_v2_f32.npy", "compressed.npz", "mixed.safetensors"}) {
    const std::string whole = contents_of(samples / name);
    for (std::size_t size = 0; size < whole.size(); ++size)
      expect_refused(whole.substr(0, size), "it is truncated");
  }
}

TEST_F(Loading, AChangedByteGivesArraysOrAnErrorThatNamesTheFile) {
  for (const char* name : {"fortran_order_3d_i32.npy", "compressed.npz", "mixed.safetensors"}) {
    const std::string whole = contents_of(samples / name);
    const Named original = io::load_all(samples / name);
    for (std::size_t at = 0; at < 2 * whole.size(); ++at) {
      std::string changed = whole;
      changed[at / 2] ^= at % 2 == 0 ? '\1' : '\xf0';
      Named arrays;
      const std::string message = message_of([&] { arrays = io::load_all(file_of(changed)); });
      if (message != "no error") {
        ASSERT_PRED_FORMAT2(testing::IsSubstring, "made\": ", message);
      } else if (whole.starts_with("PK")) {  // its checksums cover the elements, but not the names
        for (const auto& [key, array] : arrays)
          if (original.contains(key)) expect_same({{key, array}}, {{key, original.at(key)}});
      }
    }
  }
}

}  // namespace
}  // namespace cotan::test
