#include "arm.hpp"

#include <array>
#include <cmath>

namespace {

using cotan::Array;

constexpr int joints = 7;

template <class T>
struct Vec {
  T x, y, z;
};
using Vector = Vec<Array>;
using Constant = Vec<double>;

Vector operator+(const Vector& a, const Vector& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
Vector operator*(double k, const Vector& a) { return {k * a.x, k * a.y, k * a.z}; }
Array dot(const Constant& a, const Vector& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
template <class A, class B>
Vector cross(const Vec<A>& a, const Vec<B>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

Constant wave(double scale, int phase) {
  return {scale * std::sin(phase), scale * std::sin(phase + 1), scale * std::sin(phase + 2)};
}

struct Link {
  explicit Link(int i)
      : twist(i % 2 == 0 ? 1 : -1),
        mass(4 - 0.5 * i),
        origin(wave(0.2, 3 * i + 1)),
        centre(wave(0.05, 5 * i + 2)),
        products(wave(0.002, 7 * i + 3)) {}

  [[nodiscard]] Vector inertia_times(const Vector& w) const {
    return {dot({0.03, products.x, products.y}, w), dot({products.x, 0.02, products.z}, w),
            dot({products.y, products.z, 0.01}, w)};
  }

  double twist, mass;
  Constant origin, centre, products;
};

// A quarter turn about x, and then the joint's angle about z.
struct Rotation {
  double twist;
  Array sine, cosine;

  [[nodiscard]] Vector to_child(const Vector& v) const {
    const Array y = twist * v.z;
    return {cosine * v.x + sine * y, cosine * y - sine * v.x, -twist * v.y};
  }
  [[nodiscard]] Vector to_parent(const Vector& v) const {
    return {cosine * v.x - sine * v.y, -twist * v.z, twist * (sine * v.x + cosine * v.y)};
  }
};

}  // namespace

Array effort(const Array& state) {
  const Array zero = cotan::zeros({}, cotan::f64);
  const Vector rest{zero, zero, zero};
  std::array<Rotation, joints> rotations;
  std::array<Vector, joints> forces, moments;

  Vector spin = rest, spin_rate = rest, acceleration{zero, zero, zero + 9.81};
  const auto at = [&](const Constant& p) {
    return acceleration + cross(spin_rate, p) + cross(spin, cross(spin, p));
  };
  for (int i = 0; i < joints; ++i) {
    const Link link(i);
    const Array speed = state(joints + i);
    const Rotation& rotation = rotations[i] = {link.twist, sin(state(i)), cos(state(i))};
    acceleration = rotation.to_child(at(link.origin));
    spin = rotation.to_child(spin);
    spin_rate = rotation.to_child(spin_rate) +
                Vector{spin.y * speed, -spin.x * speed, state(2 * joints + i)};
    spin.z += speed;
    forces[i] = link.mass * at(link.centre);
    moments[i] = link.inertia_times(spin_rate) + cross(spin, link.inertia_times(spin)) +
                 cross(link.centre, forces[i]);
  }

  Array total = square(moments.back().z);
  for (int i = joints - 1; i > 0; --i) {
    const Vector force = rotations[i].to_parent(forces[i]);
    forces[i - 1] = forces[i - 1] + force;
    moments[i - 1] =
        moments[i - 1] + rotations[i].to_parent(moments[i]) + cross(Link(i).origin, force);
    total += square(moments[i - 1].z);
  }
  return total / 2;
}
