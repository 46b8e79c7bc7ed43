// cotan: arrays, derivatives and native code for C++.
#pragma once

#include <cotan/activations.hpp>
#include <cotan/array.hpp>
#include <cotan/create.hpp>
#include <cotan/elementwise.hpp>
#include <cotan/grad.hpp>
#include <cotan/index.hpp>
#include <cotan/jit.hpp>
#include <cotan/products.hpp>
#include <cotan/random.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/reduce.hpp>
#include <cotan/threads.hpp>
#include <cotan/tree.hpp>
