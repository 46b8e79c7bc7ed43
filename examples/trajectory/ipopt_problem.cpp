#include "ipopt_problem.hpp"

#include <cotan/sparse.hpp>

#include <IpIpoptApplication.hpp>
#include <IpTNLP.hpp>
#include <algorithm>
#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;
using Ipopt::Index;

ct::Spec spec_of(const Array& x) { return {x.dtype(), x.shape()}; }

// IPOPT owns every buffer, and the compiled programs read and write them where they lie.
class Adapter final : public Ipopt::TNLP {
 public:
  explicit Adapter(const Problem& problem)
      : problem_(problem),
        x_(spec_of(problem.start)),
        jacobian_(ct::sparse_jacobian(problem.constraints, x_)),
        multipliers_{ct::f64, {jacobian_.pattern().rows}},
        hessian_(
            ct::sparse_hessian(lagrangian(problem), x_, factor_, multipliers_).lower_triangle()),
        cost_(ct::jit(problem.cost).compile(x_)),
        gradient_(ct::jit(ct::grad(problem.cost)).compile(x_)),
        constraints_(ct::jit(problem.constraints).compile(x_)),
        jacobian_values_(ct::jit(jacobian_).compile(x_)),
        hessian_values_(ct::jit(hessian_).compile(x_, factor_, multipliers_)) {
    std::cout << "Jacobian: " << jacobian_.pattern().size() << " entries in " << jacobian_.colors()
              << " colours\nHessian: " << hessian_.pattern().size() << " entries in "
              << hessian_.colors() << " colours\n";
  }

  Array solution;

  bool get_nlp_info(Index& n, Index& m, Index& jacobian_size, Index& hessian_size,
                    IndexStyleEnum& style) override {
    n = static_cast<Index>(jacobian_.pattern().columns);
    m = static_cast<Index>(jacobian_.pattern().rows);
    jacobian_size = static_cast<Index>(jacobian_.pattern().size());
    hessian_size = static_cast<Index>(hessian_.pattern().size());
    style = C_STYLE;
    return true;
  }

  bool get_bounds_info(Index /*n*/, double* lower, double* upper, Index m, double* least,
                       double* most) override {
    std::ranges::copy(problem_.lower.to_vector<double>(), lower);
    std::ranges::copy(problem_.upper.to_vector<double>(), upper);
    std::fill_n(least, m, 0.0);
    std::fill_n(most, m, 0.0);
    return true;
  }

  bool get_starting_point(Index, bool, double* x, bool, double*, double*, Index, bool,
                          double*) override {
    std::ranges::copy(problem_.start.to_vector<double>(), x);
    return true;
  }

  bool eval_f(Index n, const double* x, bool, double& value) override {
    return bool(cost_.try_run({std::span(x, n)}, {value}));
  }
  bool eval_grad_f(Index n, const double* x, bool, double* values) override {
    return bool(gradient_.try_run({std::span(x, n)}, {std::span(values, n)}));
  }
  bool eval_g(Index n, const double* x, bool, Index m, double* values) override {
    return bool(constraints_.try_run({std::span(x, n)}, {std::span(values, m)}));
  }

  bool eval_jac_g(Index n, const double* x, bool, Index, Index size, Index* rows, Index* columns,
                  double* values) override {
    if (values == nullptr) return give_pattern(jacobian_, rows, columns);
    return bool(jacobian_values_.try_run({std::span(x, n)}, {std::span(values, size)}));
  }
  bool eval_h(Index n, const double* x, bool, double factor, Index m, const double* multipliers,
              bool, Index size, Index* rows, Index* columns, double* values) override {
    if (values == nullptr) return give_pattern(hessian_, rows, columns);
    return bool(hessian_values_.try_run({std::span(x, n), factor, std::span(multipliers, m)},
                                        {std::span(values, size)}));
  }

  void finalize_solution(Ipopt::SolverReturn, Index n, const double* x, const double*,
                         const double*, Index, const double*, const double*, double,
                         const Ipopt::IpoptData*, Ipopt::IpoptCalculatedQuantities*) override {
    solution = ct::array(std::span(x, n), x_.shape);
  }

 private:
  static std::function<Array(Array, Array, Array)> lagrangian(const Problem& problem) {
    return [&](Array x, Array factor, Array multipliers) {
      return factor * problem.cost(x) + ct::sum(multipliers * problem.constraints(x));
    };
  }

  static bool give_pattern(const ct::SparseDerivative& matrix, Index* rows, Index* columns) {
    std::ranges::copy(matrix.pattern().row_indices, rows);
    std::ranges::copy(matrix.pattern().column_indices, columns);
    return true;
  }

  const Problem& problem_;
  ct::Spec x_, factor_{ct::f64};
  ct::SparseDerivative jacobian_;
  ct::Spec multipliers_;
  ct::SparseDerivative hessian_;
  ct::Executable cost_, gradient_, constraints_, jacobian_values_, hessian_values_;
};

}  // namespace

Array solve(const Problem& problem) {
  const Ipopt::SmartPtr<Adapter> adapter = new Adapter(problem);
  const Ipopt::SmartPtr<Ipopt::IpoptApplication> solver = IpoptApplicationFactory();
  solver->Options()->SetIntegerValue("print_level", 0);
  if (solver->Initialize("") != Ipopt::Solve_Succeeded ||
      solver->OptimizeTNLP(Ipopt::GetRawPtr(adapter)) != Ipopt::Solve_Succeeded)
    throw std::runtime_error("IPOPT found no optimum");
  return adapter->solution;
}
