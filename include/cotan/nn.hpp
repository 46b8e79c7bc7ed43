// Neural networks: layers, losses and what training needs. docs/nn.md is the guide.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/nn/attention.hpp>
#include <cotan/nn/convolution.hpp>
#include <cotan/nn/initializers.hpp>
#include <cotan/nn/linear.hpp>
#include <cotan/nn/losses.hpp>
#include <cotan/nn/model.hpp>
#include <cotan/nn/normalization.hpp>
#include <cotan/nn/recurrent.hpp>
#include <cotan/nn/sequential.hpp>
#include <cotan/nn/training.hpp>
#include <cotan/nn/transformer.hpp>
