"""The terms a momentum observer needs, p = M(q)·q̇, g(q) and Cᵀ(q, q̇)·q̇, in O(n) and with no matrix.

With hᵢ the spatial momentum of the subtree at joint i, Sᵢ its motion axis and vᵢ its link's velocity,
pᵢ = Sᵢᵀ·hᵢ and (Cᵀq̇)ᵢ = (vᵢ × Sᵢ)ᵀ·hᵢ. Each link's frame is turned so that its axis is z. Samples are
independent, so the inner loops run across a block of samples, eight at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats, Records, Vector
from feeler.compiled.elementary import sine_cosine
from feeler.compiled.jit import inlined, kernel
from feeler.compiled.lanes import Lanes, lanes
from feeler.compiled.records import aligned_zeros
from feeler.compiled.vectors import add, column, cross, dot, put_column, scale, triple
from feeler.errors import SettingError
from feeler.robot.geometry import frame_along, move_inertia, rotational_inertia
from feeler.robot.model import Robot

BLOCK = 64
"""Samples processed together. A constant, so that rows of a work array lie at constant offsets."""

LINK = np.dtype(
    [
        ("parent", "i8"),  # A row of the work array, whose row 0 is the base.
        ("joint", "i8"),
        ("multiplier", "f8"),
        ("offset", "f8"),
        ("turns", "f8"),  # 1 for a revolute joint, 0 for a prismatic one.
        ("rotation", "f8", (3, 3)),
        ("position", "f8", 3),
        ("mass", "f8"),
        ("subtree_mass", "f8"),
        ("first_moment", "f8", 3),
        ("inertia", "f8", 6),
        ("rotor_inertia", "f8"),
        ("gravity", "f8", 3),  # In the base sensor's frame, for its terms alone.
    ]
)
"""A link's constants, in its turned frame."""

LINK_BLOCK = np.dtype(
    [(name, "f8", BLOCK) for name in ("sine", "cosine", "slide", "speed")]
    + [(name, "f8", (3, BLOCK)) for name in ("spin", "velocity", "gravity", "angular", "linear", "moment")]
)
"""A link's motion, and its subtree's momentum and first moment of mass, over a block of samples."""

JOINT_BLOCK = np.dtype([(name, "f8", BLOCK) for name in ("q", "dq", "momentum", "gravity", "coriolis")])
"""A joint's inputs and terms over a block of samples."""


class Terms(NamedTuple):
    """The observer's terms, each (samples, joints). Eq. 7: ṗ = τ − gravity + coriolis − friction + τ_ext.

    Attributes:
        momentum: M(q)·q̇, with the rotors [N·m·s].
        gravity: g(q) [N·m].
        coriolis: Cᵀ(q, q̇)·q̇ [N·m].
    """

    momentum: Floats
    gravity: Floats
    coriolis: Floats


def pack_links(robot: Robot, inertias: Floats | None = None) -> Records:
    """Return the kernel's constants. `inertias` (links, 4, 4) stand in for the robot's own and its rotors."""
    # Coupled rotors belong to no one link.
    rotors = robot.rotor_inertia * (inertias is None and robot.drives.coupling is None)
    inertias = robot.inertias if inertias is None else inertias
    frames = {axis: frame_along(axis) for axis in {link.axis for link in robot.links}}
    turned = [frames[link.axis] for link in robot.links] + [np.eye(4)]
    packed = np.zeros(len(robot.links), LINK)
    for place, (link, parent, coupling) in enumerate(
        zip(robot.links, robot.parents, robot.couplings, strict=True)
    ):
        frame = turned[parent].T @ link.transform @ turned[place]
        inertia = move_inertia(inertias[place], turned[place].T)
        mass = inertia[3, 3]
        rotor = 0.0 if link.mimic else rotors[coupling[0]]
        packed[place] = (
            *(parent + 1, *coupling, link.type == "revolute", frame[:3, :3], frame[:3, 3]),
            *(mass, mass, inertia[:3, 3], rotational_inertia(inertia), rotor, 0.0),
        )
    for link in packed[::-1]:
        if link["parent"]:
            packed["subtree_mass"][link["parent"] - 1] += link["subtree_mass"]
    return packed


def _pack_base_links(robot: Robot, inertias: Floats | None) -> Records:
    sensor = robot.base_sensor
    assert sensor is not None
    packed = pack_links(
        robot, robot.with_payload(sensor.bodies or robot.links) if inertias is None else inertias
    )
    to_sensor, roots = sensor.transform[:3, :3].T, packed["parent"] == 0
    packed["rotation"][roots] = to_sensor @ packed["rotation"][roots]
    packed["position"][roots] = (packed["position"][roots] - sensor.position) @ to_sensor.T
    packed["gravity"] = to_sensor @ robot.gravity
    return packed


def pack_channels(robot: Robot, with_base: bool, seen: Floats | None = None) -> Records:
    """Return the constants for the joints and, `with_base`, for the base sensor, which sees `seen`."""
    return (
        np.concatenate([pack_links(robot), _pack_base_links(robot, seen)]) if with_base else pack_links(robot)
    )


def link_blocks(robot: Robot) -> Records:
    """Return the kernel's work array, whose first row is the base: at rest, in gravity."""
    blocks = aligned_zeros(len(robot.links) + 1, LINK_BLOCK)
    blocks["gravity"][0] = np.array(robot.gravity)[:, None]
    return blocks


def dynamics_terms(robot: Robot, q: ArrayLike, dq: ArrayLike, inertias: Floats | None = None) -> Terms:
    """Return the terms at positions `q` and velocities `dq`, each (samples, joints).

    They are linear in `inertias` (see `pack_links`), so unit inertias give a regressor's columns.
    """
    terms = channel_terms(robot, pack_links(robot, inertias), q, dq)
    if inertias is None and robot.drives.coupling is not None:
        terms.momentum[:] += np.asarray(dq, float) @ robot.rotor_matrix
    return terms


def drive_terms(robot: Robot, q: ArrayLike, speeds: Floats, inertias: Floats | None = None) -> Terms:
    """Return `dynamics_terms` as the drives feel them, at the drives' `speeds`."""
    terms = dynamics_terms(robot, q, robot.drives.joint_speeds(speeds), inertias)
    return Terms(*map(robot.drives.to_drives, terms))


def base_terms(robot: Robot, q: ArrayLike, dq: ArrayLike, inertias: Floats | None = None) -> Terms:
    """Return the terms (samples, 6) of the whole arm on its base sensor, as if that were six more joints.

    They are force, then moment, about the sensor's origin and in its frame. An untouched arm puts the wrench
    −(d momentum/dt + gravity) on the sensor (collision-point paper, Eq. 12–18); `coriolis` is zero.
    """
    links = pack_channels(robot, True, inertias)
    return Terms(*(term[:, -6:] for term in channel_terms(robot, links, q, dq)))


def channel_terms(robot: Robot, links: Records, q: ArrayLike, dq: ArrayLike) -> Terms:
    """Return the terms (samples, channels) for constants from `pack_channels`."""
    positions, velocities = (np.array(values, dtype=float, ndmin=2, order="C") for values in (q, dq))
    if positions.shape != velocities.shape or positions.shape[1:] != (robot.joint_count,):
        raise SettingError(f"q and dq must both have the shape (samples, {robot.joint_count}).")
    joints = np.zeros(robot.joint_count + 6 * (len(links) > len(robot.links)), JOINT_BLOCK)
    terms = np.empty((3, len(positions), len(joints)))
    _all_terms(links, link_blocks(robot), joints, positions, velocities, terms)
    return Terms(*terms)


@kernel
def _all_terms(
    links: Records, blocks: Records, joints: Records, q: Floats, dq: Floats, terms: Floats
) -> None:
    for first in range(0, len(q), BLOCK):
        count = min(BLOCK, len(q) - first)
        for j in range(q.shape[1]):
            for s in range(count):
                joints[j].q[s] = q[first + s, j]
                joints[j].dq[s] = dq[first + s, j]
        block_terms(links, blocks, joints, count)
        for j in range(len(joints)):
            for s in range(count):
                terms[0, first + s, j] = joints[j].momentum[s]
                terms[1, first + s, j] = joints[j].gravity[s]
                terms[2, first + s, j] = joints[j].coriolis[s]


@inlined
def block_terms(links: Records, blocks: Records, joints: Records, count: int) -> None:
    """Fill `momentum`, `gravity` and `coriolis` of each joint's block from its `q` and `dq`.

    With a base sensor, `links` holds the arm a second time, from `pack_channels`, and `joints` six more.
    """
    size = len(blocks) - 1
    for j in range(len(joints)):
        joint = joints[j]
        for s in lanes(count):
            joint.momentum[s] = joint.gravity[s] = joint.coriolis[s] = 0.0
    for i in range(size):
        _outward(links[i], joints[links[i].joint], blocks[links[i].parent], blocks[i + 1], count)
    for first in range(0, len(links), size):
        for i in range(size):
            _own_momentum(links[first + i], blocks[i + 1], count)
        for i in range(size - 1, -1, -1):
            link = links[first + i]
            if not first:
                _project(link, blocks[i + 1], joints[link.joint], count)
            if first or link.parent:
                _inward(link, blocks[i + 1], blocks[link.parent], count)
            if first and not link.parent:
                _project_on_base(link, blocks[0], joints[-6:], count)


@inlined
def _outward(link: Any, joint: Any, parent: Any, own: Any, count: int) -> None:
    """Carry velocity and gravity from the parent."""
    turns, slides, multiplier, offset = link.turns, 1 - link.turns, link.multiplier, link.offset
    for s in lanes(count):
        position = multiplier * joint.q[s] + offset
        own.sine[s], own.cosine[s] = sine_cosine(turns * position)
        own.slide[s] = slides * position
        own.speed[s] = multiplier * joint.dq[s]
    x, y, z = triple(link.rotation[0]), triple(link.rotation[1]), triple(link.rotation[2])
    origin = triple(link.position)
    for s in lanes(count):
        sine, cosine, speed = own.sine[s], own.cosine[s], own.speed[s]
        spin = column(parent.spin, s)
        carried = add(column(parent.velocity, s), cross(spin, _origin_after(own.slide[s], origin, x, y, z)))
        spin = _to_child(spin, x, y, z, sine, cosine)
        velocity = _to_child(carried, x, y, z, sine, cosine)
        put_column(own.spin, s, (spin[0], spin[1], spin[2] + turns * speed))
        put_column(own.velocity, s, (velocity[0], velocity[1], velocity[2] + slides * speed))
        put_column(own.gravity, s, _to_child(column(parent.gravity, s), x, y, z, sine, cosine))


@inlined
def _own_momentum(link: Any, own: Any, count: int) -> None:
    mass, moment = link.mass, triple(link.first_moment)
    xx, xy, xz = triple(link.inertia[:3])
    yy, yz, zz = triple(link.inertia[3:])
    for s in lanes(count):
        spin, velocity = column(own.spin, s), column(own.velocity, s)
        rotational = dot((xx, xy, xz), spin), dot((xy, yy, yz), spin), dot((xz, yz, zz), spin)
        put_column(own.angular, s, add(rotational, cross(moment, velocity)))
        put_column(own.linear, s, add(scale(mass, velocity), cross(spin, moment)))
        put_column(own.moment, s, moment)


@inlined
def _project(link: Any, own: Any, joint: Any, count: int) -> None:
    """Add the subtree's share to the terms of the joint that drives it."""
    turns, slides = link.multiplier * link.turns, link.multiplier * (1 - link.turns)
    rotor, mass = link.rotor_inertia, link.subtree_mass
    for s in lanes(count):
        spin, velocity, gravity = column(own.spin, s), column(own.velocity, s), column(own.gravity, s)
        angular, linear = column(own.angular, s), column(own.linear, s)
        joint.momentum[s] += turns * angular[2] + slides * linear[2] + rotor * own.speed[s]
        joint.gravity[s] -= turns * cross(column(own.moment, s), gravity)[2] + slides * mass * gravity[2]
        turning = cross(linear, velocity)[2] + cross(angular, spin)[2]
        joint.coriolis[s] += turns * turning + slides * cross(linear, spin)[2]


@inlined
def _project_on_base(link: Any, base: Any, axes: Records, count: int) -> None:
    """Move what a root link has handed to the base into the terms of the sensor's axes."""
    gravity = triple(link.gravity)
    for s in lanes(count):
        moment = cross(column(base.moment, s), gravity)
        for k in range(3):
            axes[k].momentum[s] += base.linear[k][s]
            axes[k].gravity[s] -= link.subtree_mass * gravity[k]
            axes[k + 3].momentum[s] += base.angular[k][s]
            axes[k + 3].gravity[s] -= moment[k]
            base.linear[k][s] = base.angular[k][s] = base.moment[k][s] = 0.0


@inlined
def _inward(link: Any, own: Any, parent: Any, count: int) -> None:
    """Add the subtree's momentum and first moment of mass to its parent's."""
    x, y, z = triple(link.rotation[0]), triple(link.rotation[1]), triple(link.rotation[2])
    origin, mass = triple(link.position), link.subtree_mass
    for s in lanes(count):
        sine, cosine = own.sine[s], own.cosine[s]
        lever = _origin_after(own.slide[s], origin, x, y, z)
        linear = _to_parent(column(own.linear, s), x, y, z, sine, cosine)
        angular = add(_to_parent(column(own.angular, s), x, y, z, sine, cosine), cross(lever, linear))
        moment = add(_to_parent(column(own.moment, s), x, y, z, sine, cosine), scale(mass, lever))
        put_column(parent.linear, s, add(column(parent.linear, s), linear))
        put_column(parent.angular, s, add(column(parent.angular, s), angular))
        put_column(parent.moment, s, add(column(parent.moment, s), moment))


@inlined
def _origin_after(slide: Lanes, origin: Vector, x: Vector, y: Vector, z: Vector) -> Vector:
    return add(origin, scale(slide, (x[2], y[2], z[2])))


@inlined
def _to_child(v: Vector, x: Vector, y: Vector, z: Vector, sine: Lanes, cosine: Lanes) -> Vector:
    """Return (R·Rz)ᵀ·v, where R has the rows x, y and z."""
    a, b, c = add(add(scale(v[0], x), scale(v[1], y)), scale(v[2], z))
    return cosine * a + sine * b, cosine * b - sine * a, c


@inlined
def _to_parent(v: Vector, x: Vector, y: Vector, z: Vector, sine: Lanes, cosine: Lanes) -> Vector:
    """Return R·Rz·v, where R has the rows x, y and z."""
    turned = cosine * v[0] - sine * v[1], sine * v[0] + cosine * v[1], v[2]
    return dot(x, turned), dot(y, turned), dot(z, turned)
