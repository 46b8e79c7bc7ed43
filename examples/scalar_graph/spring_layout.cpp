// Lays out a wheel, a hub and a rim of six points, by relaxing a spring of length 1 on each edge.
#include <cotan/scalar_graph.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace ct = cotan;

struct Point {
  ct::ScalarNode x, y;
};

int main() {
  ct::ScalarGraph graph;
  std::vector<Point> points{{graph.variable(0.3), graph.variable(-0.2)}};
  for (int i = 1; i <= 6; ++i)  // a rough spiral
    points.push_back(
        {graph.variable(0.4 * i * std::cos(i)), graph.variable(0.4 * i * std::sin(i))});
  const std::size_t coordinates = graph.size();  // the variables came first

  const auto spring = [](const Point& a, const Point& b) {
    return square(hypot(a.x - b.x, a.y - b.y) - 1);
  };
  ct::ScalarNode energy = graph.constant(0);
  for (std::size_t i = 1; i <= 6; ++i)
    energy += spring(points[0], points[i]) + spring(points[i], points[i % 6 + 1]);
  graph.compile();

  const std::span<double> values = graph.values(), gradients = graph.gradients();
  for (int step = 0; step < 500; ++step) {
    graph.backward(energy);
    for (std::size_t i = 0; i < coordinates; ++i) values[i] -= 0.1 * gradients[i];
  }
  graph.forward();

  for (const Point& point : points) std::cout << point.x.value() << ' ' << point.y.value() << '\n';
  // In a regular hexagon, opposite corners are two sides apart.
  const double across = std::hypot(points[1].x.value() - points[4].x.value(),
                                   points[1].y.value() - points[4].y.value());
  std::cout << "energy " << energy.value() << ", width " << across << '\n';
  return energy.value() < 1e-12 && std::abs(across - 2) < 1e-6 ? 0 : 1;
}
