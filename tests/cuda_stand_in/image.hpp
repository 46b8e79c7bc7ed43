// What the stand-in's NVRTC gives its driver: one line of text and then a shared object. A "cubin"
// holds the object as it is, and "PTX", which must be a string, as two letters for each byte.
#pragma once

#include <cstdio>
#include <cstring>
#include <optional>
#include <string>

namespace stand_in {

struct Image {
  bool is_ptx = false;
  int architecture = 0;
  std::string object;
};

inline std::string encode(const Image& image) {
  std::string text = image.is_ptx ? "stand-in p " : "stand-in c ";
  text += std::to_string(image.architecture) + ' ' + std::to_string(image.object.size()) + '\n';
  if (!image.is_ptx) return text + image.object;
  for (const unsigned char byte : image.object)
    text += {char('a' + byte / 16), char('a' + byte % 16)};
  return text;
}

inline std::optional<Image> decode(const char* text) {
  Image image;
  char kind = 0;
  std::size_t bytes = 0;
  if (std::strncmp(text, "stand-in ", 9) != 0 ||
      std::sscanf(text + 9, "%c %d %zu", &kind, &image.architecture, &bytes) != 3)
    return std::nullopt;
  image.is_ptx = kind == 'p';
  const char* body = std::strchr(text, '\n') + 1;
  if (!image.is_ptx) {
    image.object.assign(body, bytes);
    return image;
  }
  if (std::strlen(body) != 2 * bytes) return std::nullopt;
  for (; *body != '\0'; body += 2) image.object += char((body[0] - 'a') * 16 + body[1] - 'a');
  return image;
}

}  // namespace stand_in
