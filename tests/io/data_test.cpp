#include "io/scratch.hpp"

namespace cotan::test {
namespace {

class DataFiles : public InScratchFolder {
 protected:
  [[nodiscard]] Named csv(const std::string& text, const io::CsvOptions& options = {}) const {
    return io::load_all(file_of(text), options);
  }
  [[nodiscard]] Named json(const std::string& text) const {
    return io::load_all(file_of(text, "data.json"));
  }

  DefaultDtypes wide_{f64, i64};
};

std::string as_utf16(std::u16string_view text) {
  return "\xff\xfe" + raw(std::vector(text.begin(), text.end()));
}

TEST_F(DataFiles, CsvAsPeopleSaveItReadsLikeACleanOne) {
  const Named expected{{"town", array({1, 0, 1})},
                       {"size", array({1234.5, nan, -0.25})},
                       {"count", array({3, 4, 12000})}};
  const std::string forms[] = {
      "town,size,count\nZürich,1234.5,3\nBern,NA,4\nZürich,-0.25,12000\n",
      "\xef\xbb\xbftown;size;count\r\nZürich;1234,5;3\r\nBern;;4\r\nZürich;-0,25;12000",
      ("Survey, second "
       "wave\n\ntown;size;count\n\nZürich;1.234,5;3\n;;\nBern;#N/A;4\nZürich;−0,25;12.000\n\n"),
      ("Survey,,\n\"town\",\"size\",\"count\"\n\"Zürich\",\"1,234.5\",\"3\"\n\"Bern\",\"\","
       "\"4\"\n\"Zürich\",\"-.25\",\"12,000\"\n"),
      ("# made by hand, in haste\ntown , size , count,\rZ\xfcrich , 1.2345e3 , +3,\rBern , NaN , "
       "4,\rZ\xfcrich , -0.25 , 12000,\r"),
      "sep=|\ntown|size|count\nZürich|1 234.5|3\nBern|null|4\nZürich|-0.25|12'000\n",
      as_utf16(u"town\tsize\tcount\r\nZürich\t1234.5\t3\r\nBern\t\t4\r\nZürich\t-0.25\t12000\r\n")};
  for (const std::string& text : forms) {
    SCOPED_TRACE(text);
    const fs::path path = file_of(text, "towns.CSV");
    expect_same(io::load_all(path), expected);
    EXPECT_EQ(io::Reader(path).levels("town"), (std::vector<std::string>{"Bern", "Zürich"}));
  }
}

TEST_F(DataFiles, CsvColumnsTakeTheTypeOfWhatTheyHold) {
  expect_same(csv(",ok,kind,big\n1,TRUE,b,9007199254740993\n2,false,NA,-1\n"),
              {{"column_1", array({1, 2})},
               {"ok", array({true, false})},
               {"kind", array({0.0, nan})},
               {"big", array({9007199254740993, -1})}});
  expect_same(csv("x\n1,5\n\"\"\n\n2,25\n"), {{"x", array({1.5, nan, 2.25})}});
  expect_same(csv("a,b\n"), {{"a", zeros({0})}, {"b", zeros({0})}});
  EXPECT_EQ(io::Reader(file_of("a,b\n\"x,\"\"y\"\"\r\nz\",1\n"), io::CsvOptions{}).levels("a"),
            std::vector<std::string>{"x,\"y\"\nz"});
}

TEST_F(DataFiles, AnAmbiguousCsvSaysWhyAndOptionsSettleIt) {
  EXPECT_ERROR(csv("a;b\n1.234;2\n"), "\"1.234\" on line 2 is ambiguous");
  expect_same(csv("a;b\n1.234;2\n", {.decimal = ','}), {{"a", array({1234})}, {"b", array({2})}});
  EXPECT_ERROR(csv("a;b\n1.5;2\n2,5;3\n"),
               "\"1.5\" on line 2 has a decimal point, and \"2,5\" on line 3 has a decimal comma");
  EXPECT_ERROR(csv("a,b\n1,2\n?,3\n"), "\"?\" on line 3 is not a plain number");
  expect_same(csv("a,b\n1,7\n?,07\n", {.missing = {"?"}, .text = {"b"}}),
              {{"a", array({1.0, nan})}, {"b", array({1, 0})}});
  EXPECT_ERROR(csv("a,b\n5%,1\n7%,2\n"), "\"5%\" on line 2 is not a plain number");
  EXPECT_ERROR(csv("a,b;c\nx,y;z\n"), "could be its separator");
  EXPECT_ERROR(csv("1,2\n3,4\n"), "line 1 holds numbers where the names");
  expect_same(csv("1,2\n3,4\n", {.header_line = 1}), {{"1", array({3})}, {"2", array({4})}});
  EXPECT_ERROR(csv("a,b\n1,2\n3\n4,5\n"), "line 3 has 1 field, and the header on line 1 has 2");
  EXPECT_ERROR(csv("a,b\n1,2\n3,4,5\n"), "line 3 has 3 fields");
  EXPECT_ERROR(csv("a,b\n1,2\n\"3,4\n"), "a quote on line 3 is never closed");
  EXPECT_ERROR(csv("a,a\n1,2\n"), "two arrays named \"a\"");
  EXPECT_ERROR(csv(""), "no header");
  EXPECT_ERROR(csv(std::string("a\0,\0b\0", 6)), "NUL");
}

TEST_F(DataFiles, CsvTakesNeitherAmountsForLevelsNorTotalsForData) {
  const std::string sparse = "dose\n.\n2.5\n.\n.\n";
  EXPECT_ERROR(csv(sparse), "\".\" on line 2 is not a plain number");
  expect_same(csv(sparse, {.missing = {"."}}), {{"dose", array({nan, 2.5, nan, nan})}});
  expect_same(csv("kind\nb\n1\na\n"), {{"kind", array({2, 0, 1})}});
  EXPECT_ERROR(csv("Rain,2024\ntown,mm\nBern,3\n"), ".header_line");

  const std::string summed = "town,n\nAarau,1\nBern,2\nTotal,3\n";
  EXPECT_ERROR(csv(summed), "\"Total\" on line 4 seems to start a row of totals");
  expect_same(csv(summed, {.text = {"town"}}),
              {{"town", array({0, 1, 2})}, {"n", array({1, 2, 3})}});
  expect_same(csv("how\nsum\nmean\nsum\n"), {{"how", array({1, 0, 1})}});
}

TEST_F(DataFiles, AQuotedNameIsNoComment) {
  expect_same(csv("\"# of items\",town\n3,Bern\n"),
              {{"# of items", array({3})}, {"town", array({0})}});
}

TEST_F(DataFiles, StansJson) {
  expect_same(
      json(
          "\xef\xbb\xbf"
          R"({"N": 2, "X": [[1, 2.5], [3, 4]], "odd": [NaN, "-Inf", Infinity, null], "none": [[], []], "pair": {"1": 1e3, "NaN": [true]}})"),
      {{"N", scalar(2)},
       {"X", array({{1.0, 2.5}, {3.0, 4.0}})},
       {"odd", array({nan, -inf, inf, nan})},
       {"none", zeros({2, 0})},
       {"pair.1", scalar(1e3)},
       {"pair.NaN", array({true})}});
  EXPECT_ERROR(json(R"({"X": [[1, 2], [3]]})"), "not rectangular");
  EXPECT_ERROR(json(R"({"X": [1, [2]]})"), "different depths");
  EXPECT_ERROR(json(R"({"X": [[2], 1]})"), "different depths");
  EXPECT_ERROR(json(R"({"X": "12"})"), "the text \"12\"");
  EXPECT_ERROR(json(R"({"X": 1, "X": 2})"), "two arrays named");
  EXPECT_ERROR(json("[1]"), "one JSON object");
  EXPECT_ERROR(json("{\n\"X\": [1,\n]}"), "on line 3, a comma comes before a closing bracket");
  EXPECT_ERROR(json("// data\n{}"), "on line 1, it has a comment");
  EXPECT_ERROR(json("{'X': 1}"), "single quotes");
  EXPECT_ERROR(json("{\"X\": [1, 2"), "it ends too soon");
  EXPECT_ERROR(json(""), "it ends too soon");
  EXPECT_ERROR(json("{\"X\":" + std::string(1000, '[')), "more than 32 axes");
}

}  // namespace
}  // namespace cotan::test
