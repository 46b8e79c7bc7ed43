// error: a model is a function of a prob::Model& and then its data
#include <cotan/prob/model.hpp>

void model(cotan::prob::Model&, cotan::Array x, cotan::Array y);

const cotan::prob::Program program{model, cotan::Array()};
