// Trains a classifier on Fashion-MNIST. classifier.cpp is the part that shows cotan at work.
#include "demo.hpp"

int main(int argc, char** argv) { return fashion_mnist::run_demo(argc, argv); }
