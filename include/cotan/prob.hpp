// Probabilistic programming. docs/models.md is the place to start.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/prob/approximations.hpp>
#include <cotan/prob/checking.hpp>
#include <cotan/prob/distributions.hpp>
#include <cotan/prob/log_density.hpp>
#include <cotan/prob/sampling.hpp>
