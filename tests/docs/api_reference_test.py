"""The reference must show all that a user may call, and nothing else."""

import tempfile
import unittest
from pathlib import Path

from make_api_reference import reference, update

HEADER = r"""// Shapes on a plane. docs/plane.md is the guide.
#pragma once

namespace cotan {
class Later;
namespace detail {
/// A secret.
struct Trusted {};
class Drawn {
 public:
  /// How thick it is.
  int width() const { return width_; }

 private:
  int width_ = 1;
};
}  // namespace detail

enum class Fill : std::uint8_t {
  none,
  solid,  // the default
};

struct BoxOptions {
  detail::NamedOnly named_only = {};
  std::function<bool(int, int)> keeps = {};  // by position
};

/// A rectangle.
class [[nodiscard]] Box : public detail::Drawn {
 public:
  explicit Box(int side) : sides_{side, side}, name_("}") {}
  Box(detail::Trusted /*tag*/) {}
  Box(const Box&) = default;
  /// By area.
  friend bool operator<(Box a, Box b) { return a.area() < b.area(); }
  template <detail::Number T>
    requires(sizeof(T) > 1)
  [[nodiscard]] T operator()(T scale, Location at = Location::current()) const {
    return scale * 10'000;
  }

 private:
  int sides_[2];
};

#define SHAPE(name) \
  inline detail::Drawn name##_of(Box box) { return {}; }
SHAPE(outline)

template <class T>
Box grow(T by, int times = 1);
template <class T>
Box grow(T by, int times) {
  return Box(by * times);
}

}  // namespace cotan
"""

SHOWN = """\
enum class Fill : std::uint8_t {
  none,
  solid,  // the default
};

struct BoxOptions {
  std::function<bool(int, int)> keeps = {};  // by position
};

/// A rectangle.
class Box {
  /// How thick it is.
  int width() const;
  explicit Box(int side);
  /// By area.
  friend bool operator<(Box a, Box b);
  template <Number T> requires(sizeof(T) > 1)
  T operator()(T scale) const;
};

auto outline_of(Box box);

template <class T>
Box grow(T by, int times = 1);
"""


class Pages(unittest.TestCase):
    def test_shows_the_public_declarations_with_their_comments(self) -> None:
        page = reference({"plane": HEADER})["plane.md"]
        self.assertEqual(page.split("```")[1], "cpp\n" + SHOWN)

    def test_lists_each_name_and_links_to_the_guide(self) -> None:
        pages = reference({"art/plane": HEADER})
        self.assertIn("`Fill` `BoxOptions` `Box` `outline_of` `grow` |", pages["README.md"])
        self.assertIn("(../../plane.md)", pages["art/plane.md"])

    def test_shows_a_public_name_from_a_private_header_where_it_is_included(self) -> None:
        pages = reference({"detail/plane": HEADER, "art": "#include <cotan/detail/plane.hpp>\n"})
        self.assertEqual(sorted(pages), ["README.md", "art.md"])
        self.assertIn("Box grow(", pages["art.md"])

    def test_refuses_brackets_that_do_not_match(self) -> None:
        for text in "namespace cotan {", "int f(];":
            with self.subTest(text), self.assertRaises(ValueError):
                reference({"broken": text})


class Check(unittest.TestCase):
    def test_finds_missing_stale_and_left_over_pages_and_writes_nothing(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            header = root / "include/cotan/plane.hpp"
            header.parent.mkdir(parents=True)
            header.write_text(HEADER)
            self.assertEqual(update(root, only_check=True), ["README.md", "plane.md"])
            self.assertFalse((root / "docs").exists())

            update(root, only_check=False)
            self.assertEqual(update(root, only_check=True), [])

            header.write_text(HEADER.replace("By area", "By size"))
            (root / "docs/api/gone.md").write_text("")
            self.assertEqual(update(root, only_check=True), ["gone.md", "plane.md"])
            update(root, only_check=False)
            self.assertEqual(update(root, only_check=True), [])


if __name__ == "__main__":
    unittest.main()
