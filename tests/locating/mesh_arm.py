"""A mesh-shaped arm on a base sensor, touched by a ball in MuJoCo, whose contact solver gives the truth.

feeler reads it from a URDF with STL files and wrong masses; MuJoCo's model is written separately.
"""

from typing import NamedTuple

import mujoco
import numpy as np
import trimesh

import feeler
from feeler.simulation import random_motion
from tests.locating.rigs import wide_motion

# Each joint's origin and axis, its link's mass, and the link's parts as cones: two centres and two radii.
LINKS = [
    ((0, 0, 0.15), (0, 0, 1), 4.0, [((0, 0, -0.08), (0, 0, 0.07), 0.085, 0.06)]),
    (
        (0, 0.15, 0),
        (0, 1, 0),
        7.0,
        [((0, -0.06, 0), (0, 0.07, 0), 0.08, 0.07), ((0, 0, 0), (0, 0, 0.44), 0.06, 0.04)],
    ),
    (
        (0, -0.12, 0.42),
        (0, 1, 0),
        3.0,
        [((0, -0.05, 0), (0, 0.06, 0), 0.06, 0.06), ((0, 0, 0), (0, 0, 0.38), 0.045, 0.03)],
    ),
    ((0, 0.1, 0.36), (0, 1, 0), 1.3, [((0, 0, -0.05), (0, 0, 0.06), 0.05, 0.04)]),
    ((0, 0, 0.11), (0, 0, 1), 1.2, [((0, -0.05, 0), (0, 0.05, 0), 0.04, 0.045)]),
    ((0, 0.06, 0), (0, 1, 0), 0.8, [((0, 0, 0), (0, 0.14, 0), 0.045, 0.02)]),
]
STEP, BALL, ROTOR, SLOT = 0.002, 0.012, 0.5, 1.6
AWAY = (5.0, 5.0, 5.0)


class Contact(NamedTuple):
    """MuJoCo's contact where its force was greatest, in the link's frame."""

    time: float
    is_hit: bool
    joint: int
    point: np.ndarray
    force: np.ndarray


def _part(start, end, first, last):
    """Return a cone with seven flat sides, which no primitive is close to."""
    angle = np.linspace(0, 2 * np.pi, 7, endpoint=False)
    ring = np.column_stack([np.cos(angle), 0.8 * np.sin(angle), 0 * angle])
    ring = ring @ trimesh.geometry.align_vectors((0, 0, 1), np.subtract(end, start))[:3, :3].T
    return trimesh.convex.convex_hull(np.concatenate([start + first * ring, end + last * ring]))


def _text(values):
    return " ".join(map(str, np.ravel(values)))


def build(folder):
    """Write the description into a folder, and return feeler's robot and MuJoCo's model."""
    meshes = folder / "cones" / "meshes"
    meshes.mkdir(parents=True)
    urdf, assets, bodies = '<link name="link0"/>', "", ""
    for k, (origin, axis, mass, cones) in enumerate(LINKS, 1):
        parts = [_part(*cone) for cone in cones]
        trimesh.util.concatenate(parts).apply_scale(1000).export(meshes / f"{k}.stl")
        centre, moment = parts[-1].center_mass, 0.004 * mass
        urdf += f"""<link name="link{k}"><inertial><origin xyz="{_text(centre)}"/><mass value="{0.9 * mass}"/>
            <inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/></inertial>
            <collision><geometry><mesh filename="package://cones/meshes/{k}.stl" scale="0.001 0.001 0.001"/>
            </geometry></collision></link>
            <joint name="joint{k}" type="revolute"><parent link="link{k - 1}"/><child link="link{k}"/>
            <origin xyz="{_text(origin)}"/><axis xyz="{_text(axis)}"/>
            <limit lower="-2" upper="2" velocity="2" effort="150"/></joint>"""
        bodies += f'<body pos="{_text(origin)}"><joint axis="{_text(axis)}" armature="{ROTOR}"/>'
        for n, part in enumerate(parts):
            assets += f'<mesh name="{k}_{n}" vertex="{_text(part.vertices)}"/>'
            bodies += f'<geom type="mesh" mesh="{k}_{n}" mass="{mass / len(parts)}" contype="0"/>'
    (folder / "cones" / "arm.urdf").write_text(f'<robot name="cones">{urdf}</robot>')
    (folder / "arm.toml").write_text('urdf = "cones/arm.urdf"\n[base_sensor]\nposition = [0, 0, -0.04]\n')
    slides = "".join(f'<joint type="slide" axis="{_text(axis)}"/>' for axis in np.eye(3))
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><option timestep="{STEP}" cone="elliptic"/>
        <asset>{assets}</asset><worldbody>
        <body><site name="base" pos="0 0 -0.04" euler="1 -0.5 30"/>{bodies}{"</body>" * len(LINKS)}</body>
        <body gravcomp="1">{slides}<geom size="{BALL}" mass="2" solimp="0.99 0.99 0.001"/></body></worldbody>
        <sensor><force site="base"/><torque site="base"/></sensor></mujoco>""")
    return feeler.load_robot(folder / "arm.toml"), model


def run(model, motion, seed, touched=False):
    """Return a noisy log, and the ball's contacts: a push on each link, then a hit on each, and so on."""
    random, data, count = np.random.default_rng(seed), mujoco.MjData(model), len(LINKS)
    t = np.arange(0, motion.seconds, STEP)
    commands = motion.at(t)
    data.qpos[:] = *commands[0][0], *AWAY
    rows, contacts, aim, wanted, torque = [], {}, None, np.zeros(model.nv), np.zeros(model.nv)
    for time, q, dq, ddq in zip(t, *commands, strict=True):
        slot, phase = divmod(time, SLOT)
        is_hit = bool(slot // count % 2)
        if not (touched and 0.9 < phase < (1.0 if is_hit else 1.5)):
            data.qpos[count:], data.qvel[count:], aim = AWAY, 0, None
        elif aim is None:
            aim = _place_ball(model, data, int(slot) % count + 2, 0.8 * is_hit, random)
        position, speed = data.qpos[:count].copy(), data.qvel[:count].copy()
        mujoco.mj_step1(model, data)
        wanted[:count] = ddq + 2500 * (q - position) + 100 * (dq - speed)
        mujoco.mj_mulM(model, data, torque, wanted)
        data.qfrc_applied[:count] = (torque + data.qfrc_bias)[:count]
        push = 0 if aim is None or is_hit else 40 * np.sin(np.pi * (phase - 0.9) / 0.6) * aim
        data.qfrc_applied[count:] = push
        mujoco.mj_step2(model, data)
        at_link = data.qfrc_applied[:count] - ROTOR * data.qacc[:count]
        rows.append(np.concatenate([position, (speed + data.qvel[:count]) / 2, at_link, -data.sensordata]))
        for contact in _contacts(model, data, time, is_hit):
            contacts[slot] = max(contact, contacts.get(slot, contact), key=lambda own: own.force @ own.force)
    q, dq, torque, wrench = np.split(np.array(rows), 4, axis=1)
    torque = random.normal(torque, 0.05)
    wrench = random.normal(wrench + np.array([3, -2, -40, 0.5, 0.2, -0.1]), np.repeat([0.3, 0.02], 3))
    return feeler.Log(t, q, dq, None, torque, wrench), list(contacts.values())


def _place_ball(model, data, body, speed, random):
    """Put the ball against a link, where a random ray meets it squarely; return the ray's direction."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    struck, normal, jacobian = np.zeros(1, np.int32), np.zeros(3), np.zeros((3, model.nv))
    for _ in range(10_000):
        way = random.normal(size=3)
        way /= np.linalg.norm(way)
        source = data.xipos[body] + random.normal(0, 0.08, 3) - 2 * way
        point = source + way * mujoco.mj_ray(model, data, source, way, None, 1, -1, struck, normal)
        if struck[0] >= 0 and model.geom_bodyid[struck[0]] == body and normal @ way < -0.85:
            data.qpos[-3:] = point + (BALL + 2e-4) * normal
            mujoco.mj_fwdPosition(model, data)
            if data.ncon == 0:
                mujoco.mj_jac(model, data, jacobian, None, point, body)
                data.qvel[-3:] = jacobian @ data.qvel + speed * way
                return way
    raise AssertionError(f"body {body} is out of reach")


def _contacts(model, data, time, is_hit):
    for k in range(data.ncon):
        contact, wrench = data.contact[k], np.zeros(6)
        mujoco.mj_contactForce(model, data, k, wrench)
        first, second = model.geom_bodyid[contact.geom]
        body, force = min(first, second), np.sign(first - second) * wrench[:3] @ contact.frame.reshape(3, 3)
        axes = data.xmat[body].reshape(3, 3)
        yield Contact(time, is_hit, body - 1, (contact.pos - data.xpos[body]) @ axes, force @ axes)


def touched_arm(folder, count, seed=1):
    """Return the arm, calibrated on free motion, a log with `count` touches, and their contacts."""
    robot, model = build(folder)
    robot = feeler.calibrate(run(model, wide_motion(robot, 18), 0)[0], robot).robot
    return robot, *run(model, random_motion(robot, count * SLOT + 0.5, seed), seed, touched=True)
