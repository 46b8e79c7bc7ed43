"""The inverse dynamics of an arm with seven revolute joints, by recursive Newton-Euler.

The input is input 1 of workloads.py, in f64: 7 angles, 7 speeds and 7 accelerations. The
output is the gradient of half the sum of the squared joint torques.

With wave(s, p) = s (sin p, sin(p + 1), sin(p + 2)), link i (from 0) has its origin at
wave(0.2, 3 i + 1) in its parent's frame. Its own frame is the parent's, turned about x by
+90 degrees if i is even and else by -90, and then about z by the joint's angle. It has mass
4 - i / 2, its centre at wave(0.05, 5 i + 2), and about that an inertia matrix with the diagonal
(0.03, 0.02, 0.01) and the entries (xy, xz, yz) = wave(0.002, 7 i + 3). Gravity is 9.81 down z.
"""

from typing import Any

import casadi
import numpy as np
from casadi import cross

JOINTS = 7


def wave(scale: float, phase: int) -> Any:
    return scale * np.sin(phase + np.arange(3))


def effort(state: Any) -> Any:
    spin, spin_rate, acceleration = casadi.SX(3, 1), casadi.SX(3, 1), casadi.SX([0, 0, 9.81])
    axis = casadi.sparsify(casadi.DM([0, 0, 1]))

    def at(point: Any) -> Any:
        return acceleration + cross(spin_rate, point) + cross(spin, cross(spin, point))

    origins = [casadi.DM(wave(0.2, 3 * i + 1)) for i in range(JOINTS)]
    rotations, forces, moments = [], [], []
    for i in range(JOINTS):
        twist, sine, cosine = (-1) ** i, casadi.sin(state[i]), casadi.cos(state[i])
        rows = [[cosine, -sine, 0], [0, 0, -twist], [twist * sine, twist * cosine, 0]]
        rotation = casadi.blockcat(rows)
        centre, (xy, xz, yz) = casadi.DM(wave(0.05, 5 * i + 2)), wave(0.002, 7 * i + 3)
        inertia = casadi.DM([[0.03, xy, xz], [xy, 0.02, yz], [xz, yz, 0.01]])

        joint_spin = axis * state[JOINTS + i]
        acceleration = rotation.T @ at(origins[i])
        spin = rotation.T @ spin
        spin_rate = rotation.T @ spin_rate + cross(spin, joint_spin) + axis * state[2 * JOINTS + i]
        spin = spin + joint_spin
        rotations.append(rotation)
        forces.append((4 - i / 2) * at(centre))
        moments.append(inertia @ spin_rate + cross(spin, inertia @ spin) + cross(centre, forces[i]))

    for i in range(JOINTS - 1, 0, -1):
        force = rotations[i] @ forces[i]
        forces[i - 1] += force
        moments[i - 1] += rotations[i] @ moments[i] + cross(origins[i], force)
    return sum(moment[2] ** 2 for moment in moments) / 2
