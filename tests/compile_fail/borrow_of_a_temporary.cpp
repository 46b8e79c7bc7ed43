// error: borrow would outlive this temporary
#include <cotan/cotan.hpp>

int main() { return cotan::borrow(std::vector<int>{1, 2})(0).item<int>(); }
