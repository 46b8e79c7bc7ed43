// error: a branch must return a tree
#include <cotan/cotan.hpp>

int main() {
  (void)cotan::cond(cotan::scalar(true), [] {}, [] {});
}
