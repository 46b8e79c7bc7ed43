// The smallest useful program, for the time that cotan takes to compile and to start.
#include <cotan/cotan.hpp>

#include <iostream>

int main() { std::cout << cotan::array({1.0, 2.0}) + cotan::array({3.0, 4.0}) << '\n'; }
