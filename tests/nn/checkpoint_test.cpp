// load_into, on files as others publish them.
#include "nn/checks.hpp"

#include <fstream>

namespace cotan::test {
namespace {

class LoadInto : public testing::Test {
 protected:
  struct Model {
    nn::Linear<2, 3> first;
    Array counts = zeros({2}, i32);
  };

  TemporaryFolder folder;
  const std::filesystem::path file = folder.path / "model.safetensors";
  Model model = nn::init<Model>(seed());
  const Array weight = arange(6.0).reshape({3, 2}), bias = ones({3}), counts = array({4, 5});
};

TEST_F(LoadInto, ListsEveryMismatchAndChangesNothing) {
  io::save(file, {{"first.weight", weight.T()}, {"counts", ones({2})}, {"other\n", bias}});
  const Model before = model;
  const std::string message = error_of([&] { io::load_into(file, model); });
  for (const char* part : {R"(misshapen: "first.weight" is f32{3,2}, but the file's is f32{2,3})",
                           R"(misshapen: "counts" is i32{2}, but the file's is f32{2})",
                           R"(missing: "first.bias")", R"(extra: "other\n")", "model.safetensors"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, message);
  EXPECT_ERROR_HERE(io::load_into(file, model, {.strict = false}), "misshapen");
  EXPECT_TRUE(have_equal_bits(model, before));
}

TEST_F(LoadInto, RenamesTransposesAndWidens) {
  io::save(file, {{"net/first.weight", weight.T().astype(f16)},
                  {"net/first.bias", bias.astype(bf16)},
                  {"net/counts", counts},
                  {"mask", bias}});
  io::load_into(file, model,
                {.rename = [](const std::string& name) { return name.substr(4); },
                 .transpose = [](const std::string& path) { return path == "first.weight"; }});
  EXPECT_TRUE(have_equal_bits(tree_leaves(model), {weight, bias, counts}));
  const io::LoadOptions merging{.rename = [](const std::string&) { return "counts"; }};
  EXPECT_ERROR(io::load_into(file, model, merging), "repeated: both");
}

TEST_F(LoadInto, ReportsWhatItPassesOverIfNotStrict) {
  io::save(file, {{"first.bias", bias}, {"counts", counts}, {"other", bias}});
  const Array old = model.first.weight;
  const io::LoadReport report = io::load_into(file, model, {.strict = false});
  EXPECT_EQ(report.missing, std::vector<std::string>{"first.weight"});
  EXPECT_EQ(report.extra, std::vector<std::string>{"other"});
  EXPECT_TRUE(have_equal_bits(tree_leaves(model), {old, bias, counts}));
}

TEST_F(LoadInto, ReadsShards) {
  io::save(folder.path / "a.safetensors", {{"first.weight", weight}, {"counts", counts}});
  io::save(folder.path / "b.safetensors", {{"first.bias", bias}});
  const auto load_with = [&](const std::string& shard) {
    std::ofstream(folder.path / "model.safetensors.index.json")
        << R"({"metadata": {}, "weight_map": {"first.weight": "a.safetensors", "counts": "a.safetensors", "first.bias": )"
        << shard << "}}";
    return io::load_into(folder.path, model);
  };
  EXPECT_ERROR(load_with(R"("c.safetensors")"), "c.safetensors");
  EXPECT_ERROR(load_with(R"("a.safetensors")"), R"(lacks "first.bias")");
  EXPECT_ERROR(load_with(R"("../b.safetensors")"), "beside the index");
  EXPECT_ERROR(load_with("7"), "beside the index");
  EXPECT_ERROR(load_with("[[["), "not JSON");
  load_with(R"("b.safetensors")");
  EXPECT_TRUE(have_equal_bits(tree_leaves(model), {weight, bias, counts}));
}

TEST_F(LoadInto, NeedsShapesAndSaveNeedsArrays) {
  io::save(file, model);
  Model unmade;
  EXPECT_ERROR_HERE(io::load_into(file, unmade), "nn::skeleton");
  EXPECT_ERROR_HERE(io::save(file, std::pair(model, 3)), R"("1" is a C++ number)");
  EXPECT_NO_THROW(io::save(file, std::pair(model, Static(3))));
}

}  // namespace
}  // namespace cotan::test
