// cotan: arrays, derivatives and native code for C++.
#pragma once

#include <cotan/activations.hpp>
#include <cotan/array.hpp>
#include <cotan/control.hpp>
#include <cotan/create.hpp>
#include <cotan/cumulative.hpp>
#include <cotan/custom.hpp>
#include <cotan/debug.hpp>
#include <cotan/device.hpp>
#include <cotan/dot.hpp>
#include <cotan/elementwise.hpp>
#include <cotan/executable.hpp>
#include <cotan/grad.hpp>
#include <cotan/graph.hpp>
#include <cotan/index.hpp>
#include <cotan/jacobian.hpp>
#include <cotan/jit.hpp>
#include <cotan/jvp.hpp>
#include <cotan/products.hpp>
#include <cotan/random.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/reduce.hpp>
#include <cotan/threads.hpp>
#include <cotan/tree.hpp>
#include <cotan/vmap.hpp>
