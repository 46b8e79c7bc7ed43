#include <cotan/cotan.hpp>

#include <gtest/gtest.h>

#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace {

namespace ct = cotan;
using ct::Array;
using Values = std::vector<double>;

enum class Activation { relu, tanh };

struct Layer {
  Array weight;
  std::optional<Array> bias;
};

struct Model {
  std::vector<Layer> layers;
  std::string name;
  Activation activation;
  ct::Static<double> rate;
  ct::Spec input;
};

Model model() {
  return {{{1, 2}, {3, {}}}, "small", Activation::tanh, 0.5, {ct::f64, {2, "rows"}}};
}

template <class Tree>
Values values(const Tree& tree) {
  Values result;
  for (const Array& leaf : ct::tree_leaves(tree)) result.push_back(leaf.item<double>());
  return result;
}

template <class Tree>
std::string leaf_name(const Tree& tree, std::size_t leaf) {
  ct::detail::Locator locator(ct::detail::Locator::Unit::leaf, leaf);
  locator.search(tree, 0);
  return locator.place().path;
}

Array second(const Array& /*first*/, const Array& b) { return b; }

/// How `tree_map` says that two trees differ, or "" if it accepts them.
template <class Tree>
std::string difference(const Tree& a, const Tree& b) {
  try {
    (void)ct::tree_map(second, a, b);
    return "";
  } catch (const ct::Error& error) {
    const std::string text = error.what();
    const std::size_t start = text.find("but ") + 4;
    return text.substr(start, text.find('\n') - start);
  }
}

TEST(Trees, ContainersKeepTheirOrder) {
  const std::tuple tree{std::deque<Array>{1, 2}, std::list<Array>{3},
                        std::forward_list<Array>{4, 5}, std::array<Array, 1>{6},
                        std::pair{ct::none, ct::Key{7}}};
  EXPECT_EQ(values(tree), (Values{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(leaf_name(tree, 4), "[2][1]");
  EXPECT_EQ(leaf_name(tree, 6), "[4][1].words");
}

TEST(Trees, UnorderedMapsGoByKeyWhateverTheirHistory) {
  std::unordered_map<int, Array> up, down(1000);
  Values sorted;
  for (int i = -50; i <= 50; ++i) {
    up[i] = i;
    down[-i] = -i;
    sorted.push_back(i);
  }
  EXPECT_EQ(values(up), sorted);
  EXPECT_EQ(ct::tree_map(second, up, down).at(-7).item<int>(), -7);
  EXPECT_EQ(leaf_name(down, 0), "[-50]");
}

TEST(Trees, MapReplacesLeavesAndKeepsTheRest) {
  const Model before = model();
  const Model after = ct::tree_map([](Array x) { return 10 * x; }, before);
  EXPECT_EQ(values(before), (Values{1, 2, 3}));
  EXPECT_EQ(values(after), (Values{10, 20, 30}));
  EXPECT_EQ(difference(before, after), "");
  EXPECT_EQ(after.name, "small");
  EXPECT_EQ((after.layers[0].weight * after.rate).item<double>(), 5);
}

TEST(Trees, MapTakesAnyFunctionAndSeveralTrees) {
  const Layer a{1, 2}, b{10, 20};
  EXPECT_EQ(values(ct::tree_map(ct::add, a, b)), (Values{11, 22}));
  EXPECT_EQ(values(ct::tree_map(ct::max, a)), (Values{1, 2}));
  EXPECT_EQ(values(ct::tree_map([](auto x, auto y, auto z) { return x * y + z; }, a, b, a)),
            (Values{11, 42}));
  EXPECT_EQ(values(ct::tree_map([n = 0](const Array&) mutable { return n++; }, a)), (Values{0, 1}));
}

TEST(Trees, StructsMayBeLocalRecursiveOrWide) {
  struct Node {
    Array value;
    std::vector<Node> children;
  };
  const Node root{1, {{2, {{3, {}}}}, {4, {}}}};
  EXPECT_EQ(values(root), (Values{1, 2, 3, 4}));
  EXPECT_EQ(leaf_name(root, 2), ".children[0].children[0].value");

  struct Wide {
    int a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z;
    ct::None no_default = ct::none;
    ct::Axes axes = 0;
    ct::KeepDims keep = ct::keepdims;
    Array (*activation)(ct::Operand) = ct::tanh;
    std::vector<bool> mask;
    Array last_2;
  };
  EXPECT_EQ(leaf_name(Wide{}, 0), ".last_2");
}

TEST(Trees, ClassesOptInWithFields) {
  class Affine {
   public:
    Affine(Array scale, Array shift) : scale_(scale), shift_(shift) {}
    auto fields() { return std::tie(shift_, scale_); }

   private:
    Array scale_, shift_;
  };
  const Affine affine(2, 3);
  EXPECT_EQ(values(ct::tree_map(ct::negative, affine)), (Values{-3, -2}));
  EXPECT_EQ(leaf_name(affine, 1), "[1]");
}

struct Extended : Layer {
  Array gain;

  [[nodiscard]] auto fields() const { return std::tie(weight, gain); }
  static constexpr const char* field_names[] = {"weight", "gain"};
};

TEST(Trees, ListedFieldsMayHaveNames) { EXPECT_EQ(leaf_name(Extended{}, 1), ".gain"); }

TEST(Trees, AClassDerivedFromArrayIsALeaf) {
  struct Metres : Array {};
  const Metres length = ct::tree_map(ct::square, Metres{3});
  EXPECT_EQ(length.item<double>(), 9);
}

TEST(Trees, ADifferenceIsNamedByItsPath) {
  const auto after = [](void (*change)(Model&)) {
    Model changed = model();
    change(changed);
    return difference(model(), changed);
  };
  EXPECT_EQ(after([](Model& m) { m.layers.pop_back(); }),
            "tree 0.layers has size 2 and tree 1.layers has size 1");
  EXPECT_EQ(after([](Model& m) { m.layers[1].bias = 0; }),
            "tree 0.layers[1].bias has size 0 and tree 1.layers[1].bias has size 1");
  EXPECT_EQ(after([](Model& m) { m.rate = 0.25; }),
            "the static values of tree 0.rate and tree 1.rate differ");
  EXPECT_EQ(after([](Model& m) { m.input.shape[1] = "columns"; }),
            "the static values of tree 0.input.shape[1] and tree 1.input.shape[1] differ");

  using Named = std::map<std::string, Array>;
  EXPECT_EQ(difference(Named{{"b", 1}, {"w", 1}}, Named{{"b", 1}, {"weight", 1}}),
            R"(the keys of tree 0["w"] and tree 1["weight"] differ)");
}

TEST(Trees, ADifferenceNamesTheCallersLine) {
  const std::string line = "tree_test.cpp:" + std::to_string(__LINE__ + 2);
  try {
    (void)ct::tree_map(ct::add, Layer{1, 2}, Layer{1, {}});
    FAIL();
  } catch (const ct::Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, line, error.what());
  }
}

TEST(Trees, StaticValuesCompareBitForBit) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_NE(difference(0.0, -0.0), "");
  EXPECT_EQ(difference(nan, nan), "");

  using Words = std::vector<std::string>;
  EXPECT_NE(difference(Words{"ab", "c"}, Words{"a", "bc"}), "");
  using Set = std::unordered_set<int>;
  EXPECT_EQ(difference(Set{1, 2, 3}, Set{3, 2, 1}), "");
}

}  // namespace
