"""A MuJoCo model from a `Robot`'s plain figures, with none of feeler's own kinematics or dynamics.

Body k + 1 is link k, after the world and the base. Its shapes collide with props alone.
"""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from feeler.arrays import Floats, Vector
from feeler.errors import RobotError, SettingError
from feeler.robot.links import RigidBody, Shape
from feeler.robot.model import Robot
from feeler.robot.stand_ins import likely_shapes

TINY = 1e-10  # MuJoCo needs every moving body to have some mass and inertia.
PART = "carried part"


def build_model(
    robot: Robot,
    step: float = 0.001,
    base_tilt: Vector = (0, 0, 0),
    props: Sequence[str] = (),
    springs: Floats | None = None,
    has_part: bool = False,
) -> Any:
    """Return the `MjModel` of the rigid links and the payload, with no rotors and no friction.

    Args:
        robot: The arm.
        step: The time step [s].
        base_tilt: Roll, pitch and yaw of the base sensor, if the robot has one [rad].
        props: The MJCF of one `<body>` each. Their bodies and joints come after the arm's, in this order.
        springs: Stiffness, damping and armature (joints, 3). With them, each link has two joints on one
            axis: the motor's position, and then the spring's deflection.
        has_part: Whether the flange gets a body named `PART`, with no mass yet.

    Raises:
        RobotError: The arm is not one chain of driven joints, or its masses are missing or impossible.
        SettingError: MuJoCo refuses a prop.
    """
    _check_simulable(robot)
    root = Element("mujoco")
    SubElement(
        root, "compiler", angle="radian", eulerseq="XYZ", inertiafromgeom="auto", inertiagrouprange="1 5"
    )
    option = _add(root, "option", timestep=step, gravity=robot.gravity)
    # With explicit damping, the acceleration that the sensors see is the one that is integrated.
    SubElement(option, "flag", contact="enable" if props else "disable", eulerdamp="disable")
    # The hardest friction MuJoCo allows. With its default, a stuck joint creeps.
    hard = {"solreffriction": (2 * step, 1), "solimpfriction": (0.9999, 0.9999, 0.001)}
    defaults, world = SubElement(root, "default"), SubElement(root, "worldbody")
    of_arm, of_props = (SubElement(defaults, "default", {"class": name}) for name in ("arm", "prop"))
    _add(of_arm, "joint", **hard)
    _add(of_arm, "geom", contype=0, conaffinity=1)
    # Nearly rigid, so that a prop's own spring sets the force, and smooth, since MuJoCo's sliding chatters.
    rigid = {"solref": (2 * step, 1), "solimp": (0.99, 0.99, 0.001)}
    # Only shapes in group 1 give a body its mass, so the arm's never do.
    _add(of_props, "geom", contype=1, conaffinity=0, condim=1, priority=1, group=1, **rigid)
    body = SubElement(world, "body", childclass="arm")
    if robot.base_sensor:
        _add(body, "site", pos=robot.base_sensor.position, euler=base_tilt).set("name", "base")
        sensors = SubElement(root, "sensor")
        SubElement(sensors, "force", site="base")
        SubElement(sensors, "torque", site="base")
    for place, link in enumerate(robot.links):
        body = _add(body, "body", pos=link.xyz, euler=link.rpy)
        kind = "slide" if link.type == "prismatic" else "hinge"
        _add(body, "joint", axis=link.axis).set("type", kind)
        if springs is not None:
            spring = dict(zip(("stiffness", "damping", "armature"), springs[place], strict=True))
            _add(body, "joint", axis=link.axis, **spring).set("type", kind)
        _add_mass(body, link, f"{robot.name}: {link.name}")
        for shape in link.shapes or likely_shapes(robot, place):
            _add_shape(body, shape)
    if robot.payload:
        flange = _add(body, "body", pos=robot.flange.xyz, euler=robot.flange.rpy)
        _add_mass(flange, robot.payload, f"{robot.name}: the payload")
    if has_part:
        part = _add(body, "body", pos=robot.flange.xyz, euler=robot.flange.rpy)
        part.set("name", PART)
        # MuJoCo would never look again at a centre that was compiled as zero.
        _add_mass(part, RigidBody(com=(0, 0, 0.1)), PART)
    try:
        for text in props:
            world.append(prop := fromstring(text))
            prop.set("childclass", "prop")
        return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))
    except (ParseError, ValueError) as cause:
        if not props:
            raise
        raise SettingError(f"a prop must be one <body> in MJCF, and MuJoCo says: {cause}") from cause


def _check_simulable(robot: Robot) -> None:
    for place, (link, parent) in enumerate(zip(robot.links, robot.parents, strict=True)):
        if link.mimic or parent != place - 1:
            raise RobotError(
                f"{robot.name}: {link.joint} {'mimics another joint' if link.mimic else 'starts a branch'}, "
                "and only one chain of driven joints can be simulated. Describe the arm without it."
            )
    if robot.massless_links:
        raise RobotError(
            f"{robot.name}: cannot be simulated, as {', '.join(robot.massless_links)} weigh nothing. "
            "Give the links' masses."
        )


def _add(parent: Element, tag: str, **numbers: ArrayLike) -> Element:
    texts = {key: " ".join(map(repr, np.ravel(values).tolist())) for key, values in numbers.items()}
    return SubElement(parent, tag, texts)


def _add_mass(body: Element, source: RigidBody, place: str) -> None:
    xx, xy, xz, yy, yz, zz = source.inertia
    moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    shortfall = max(moments[2] - moments[0] - moments[1], 0)
    # A rod's or a plate's rounded figures may fall just short of being possible.
    if shortfall > 1e-3 * abs(moments[2]) + TINY:
        raise RobotError(
            f"{place} has an inertia that no body can have (principal moments {moments.round(6).tolist()}), "
            "so it cannot be simulated. Correct it: the two smaller must add up to the largest, or more."
        )
    quaternion = np.zeros(4)
    mujoco.mju_mat2Quat(quaternion, (axes * np.linalg.det(axes)).ravel())
    moments += shortfall + TINY
    _add(body, "inertial", mass=max(source.mass, TINY), pos=source.com, quat=quaternion, diaginertia=moments)


def _add_shape(body: Element, shape: Shape) -> None:
    size = np.array(shape.size) / 2 if shape.kind == "box" else np.array([shape.radius, shape.length / 2])
    _add(body, "geom", pos=shape.xyz, euler=shape.rpy, size=np.maximum(size, 1e-6)).set("type", shape.kind)
