// Bundle adjustment in Ceres Solver, with one templated residual. Its Jacobians come from cotan,
// and then from Ceres's own dual numbers, and both are timed.
#include <cotan/eigen.hpp>

#include <ceres/autodiff_cost_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>
#include <Eigen/Geometry>

#include <chrono>
#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;
template <class T, int size>
using Vector = Eigen::Matrix<T, size, 1>;

// A camera is a rotation vector that is not zero, a shift, a focal length and two of distortion.
template <class T>
Vector<T, 2> project(const Vector<T, 9>& camera, const Vector<T, 3>& point) {
  const T angle = camera.template head<3>().norm(), cosine = cos(angle);
  const Vector<T, 3> axis = camera.template head<3>() * (1.0 / angle);
  const Vector<T, 3> seen = point * cosine + axis.cross(point) * sin(angle) +
                            axis * (axis.dot(point) * (1.0 - cosine)) +
                            camera.template segment<3>(3);
  const Vector<T, 2> flat = seen.template head<2>() * (-1.0 / seen(2));
  const T spread = flat.squaredNorm();
  return flat * (camera(6) * (1.0 + spread * (camera(7) + spread * camera(8))));
}

// One program serves every observation.
ct::Executable compile_reprojection() {
  const auto with_jacobians = [](const Array& camera, const Array& point, const Array& pixel) {
    using Scalars = std::pair<Vector<Array, 9>, Vector<Array, 3>>;
    const Scalars at{ct::to_eigen<Vector<Array, 9>>(camera), ct::to_eigen<Vector<Array, 3>>(point)};
    std::vector<Array> misses, by_camera, by_point;
    for (int i = 0; i < 2; ++i) {
      const auto miss = [&](const Scalars& x) { return project(x.first, x.second)(i) - pixel(i); };
      const auto [value, slope] = ct::value_and_grad(miss)(at);
      misses.push_back(value);
      by_camera.push_back(ct::from_eigen(slope.first));
      by_point.push_back(ct::from_eigen(slope.second));
    }
    return std::tuple{ct::stack(misses), ct::stack(by_camera), ct::stack(by_point)};
  };
  return ct::jit(with_jacobians)
      .compile(ct::Spec{ct::f64, {9}}, ct::Spec{ct::f64, {3}}, ct::Spec{ct::f64, {2}},
               ct::CompileOptions{.threads = 1});
}

class CompiledCost final : public ceres::SizedCostFunction<2, 9, 3> {
 public:
  explicit CompiledCost(const Eigen::Vector2d& pixel) : pixel_{pixel.x(), pixel.y()} {}

  // Ceres passes null for a Jacobian that it does not need, and `run` then skips that.
  bool Evaluate(const double* const* blocks, double* misses, double** jacobians) const override {
    static const ct::Executable program = compile_reprojection();
    return static_cast<bool>(program.try_run(
        {std::span(blocks[0], 9), std::span(blocks[1], 3), pixel_},
        {std::span(misses, 2), std::span(jacobians != nullptr ? jacobians[0] : nullptr, 18),
         std::span(jacobians != nullptr ? jacobians[1] : nullptr, 6)}));
  }

 private:
  std::array<double, 2> pixel_;
};

struct Reprojection {
  template <class T>
  bool operator()(const T* camera, const T* point, T* misses) const {
    Vector<T, 2>::Map(misses) = project<T>(Vector<T, 9>(camera), Vector<T, 3>(point)) - pixel;
    return true;
  }
  Eigen::Vector2d pixel;
};
using DualCost = ceres::AutoDiffCostFunction<Reprojection, 2, 9, 3>;

Vector<double, 9> camera_at(int i) {
  return Vector<double, 9>{0.1 * i + 0.1, 0.2, -0.05 * i, 0.3 * i, 0.1, -8, 500, 0.01, 0};
}
Eigen::Vector3d point_at(int j) { return {std::sin(j), std::cos(2 * j), std::sin(3 * j + 1)}; }

// The least time of an evaluation, in nanoseconds. `numbers` gets the misses and the Jacobians.
double time_jacobians(const ceres::CostFunction& cost, Vector<double, 26>& numbers) {
  const Vector<double, 9> camera = camera_at(1);
  const Eigen::Vector3d point = point_at(1);
  const double* const blocks[] = {camera.data(), point.data()};
  double* jacobians[] = {&numbers[2], &numbers[20]};
  constexpr int calls = 10'000;
  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (int round = 0; round < 30; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) cost.Evaluate(blocks, numbers.data(), jacobians);
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count() / calls;
}

ceres::Solver::Summary adjust_bundle() {
  std::vector<Vector<double, 9>> cameras(4);
  std::vector<Eigen::Vector3d> points(50);
  ceres::Problem problem;
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 50; ++j) {
      cameras[i] = camera_at(i) * (i == 0 ? 1 : 1.05);
      points[j] = point_at(j) * 0.9;
      problem.AddResidualBlock(new CompiledCost(project(camera_at(i), point_at(j))), nullptr,
                               cameras[i].data(), points[j].data());
    }
  problem.SetParameterBlockConstant(cameras[0].data());
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return summary;
}

}  // namespace

int main() {
  const ceres::Solver::Summary summary = adjust_bundle();
  std::cout << summary.BriefReport() << '\n';

  const Eigen::Vector2d pixel(10, -20);
  Vector<double, 26> ours, theirs;
  std::cout << "cotan: " << time_jacobians(CompiledCost(pixel), ours) << " ns an evaluation\n"
            << "Ceres: " << time_jacobians(DualCost(new Reprojection{pixel}), theirs) << " ns\n";
  return summary.final_cost < 1e-8 && ours.isApprox(theirs, 1e-12) ? 0 : 1;
}
