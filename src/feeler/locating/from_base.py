"""Where the arm was touched, from the wrench on a base sensor (collision-point paper, section 3).

The wrench gives the force and its line of action. The point is where that line enters a link, pushing inward.
Among the links that the line crosses, the joints choose: only those before the touch feel it.
"""

import math

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined
from feeler.locating.scene import AXIS, NEAREST, SURFACE, UNKNOWN, column, fill_jacobian, place_links
from feeler.locating.solids import cross_link, is_inside
from feeler.robot.dynamics import Records
from feeler.robot.geometry import Vector
from feeler.robot.triples import add, cross, dot, from_frame, norm, put, scale, subtract, to_frame, triple
from feeler.sensing.sample import Record
from feeler.sensing.views import VIEWS

_SHAPE_ERROR = 0.003  # [m]
_LINE_ERROR = 0.002  # Of the distance from the sensor, for its cross-talk.
_JUST_MISSED = 0.02  # [m], beyond the line's own uncertainty.
_OFF_SHAPE_ODDS = 1e-4  # For a cable, a cover or a second hand.
_HIDDEN_ODDS = 0.05  # For a point inside another link: shapes are often too large.
_DEVIATIONS = 2.0


@inlined
def gather_wrenches(scene: Record, bodies: Records, episode: Record) -> None:
    """Set each link's mean wrench over the views. Its line still passes through the touched point."""
    count, whole = scene.joint_count, 0.0
    for view in range(VIEWS):
        whole += math.sqrt(episode.view_weights[view])
    for link in range(scene.link_count):
        for part in range(2):
            put(scene.wrenches[link, part], (0.0, 0.0, 0.0))
    for view in range(VIEWS):
        if episode.view_weights[view] > 0:
            place_links(scene, bodies, episode.view_q[view])
            share, felt = math.sqrt(episode.view_weights[view]) / whole, episode.view_torque[view]
            force = from_frame(scene.sensor, scale(share, triple(felt[count:])), 0.0)
            moment = from_frame(scene.sensor, scale(share, triple(felt[count + 3 :])), 0.0)
            for link in range(scene.link_count):
                pose, wrench = scene.poses[link], scene.wrenches[link]
                lever = subtract(column(scene.sensor, 0, 3), column(pose, 0, 3))
                put(wrench[0], add(triple(wrench[0]), to_frame(pose, force, 0.0)))
                put(wrench[1], add(triple(wrench[1]), to_frame(pose, add(moment, cross(lever, force)), 0.0)))


@inlined
def _line(scene: Record, body: Record, variance: Floats) -> tuple[Vector, Vector, float, float]:
    """Return a point of the line in a link, its direction, its deviation there, and its pitch [m]."""
    force, moment = triple(scene.wrenches[body.link, 0]), triple(scene.wrenches[body.link, 1])
    size = norm(force) + 1e-30
    direction = scale(1 / size, force)
    lever = norm(
        subtract(from_frame(scene.poses[body.link], triple(body.centre), 1.0), column(scene.sensor, 0, 3))
    )
    of_axes = 0.0
    for k in range(3):
        of_axes += (lever**2 * variance[scene.joint_count + k] + variance[scene.joint_count + k + 3]) / 3
    deviation = math.sqrt(of_axes / size**2 + (_LINE_ERROR * lever) ** 2)
    return scale(1 / size, cross(direction, moment)), direction, deviation, dot(direction, moment) / size


@inlined
def weigh_body(
    scene: Record, bodies: Records, solids: Records, faces: Floats, row: int, variance: Floats
) -> float:
    """Return a body's log-likelihood, less a constant."""
    body = bodies[row]
    anchor, direction, deviation, _ = _line(scene, body, variance)
    miss, point = cross_link(body, solids, faces, anchor, direction)
    odds = math.exp(-0.5 * miss**2 / (deviation**2 + _SHAPE_ERROR**2 + body.shape_doubt**2))
    outside = from_frame(scene.poses[body.link], subtract(point, scale(_SHAPE_ERROR, direction)), 1.0)
    for link in range(scene.link_count):
        if link != body.link and is_inside(bodies[link], solids, to_frame(scene.poses[link], outside, 1.0)):
            odds *= _HIDDEN_ODDS
            break
    odds += _OFF_SHAPE_ODDS / (1 + (miss / (0.1 * scene.reach)) ** 2)
    return math.log(body.odds * odds)


@inlined
def joint_misfit(scene: Record, bodies: Records, link: int, variance: Floats) -> float:
    """Return half the squared misfit of the joints' torque, if the sensor's wrench acted on a link."""
    count, pose = scene.joint_count, scene.poses[link]
    fill_jacobian(scene, bodies, link, to_frame(pose, column(scene.sensor, 0, 3), 1.0))
    force = to_frame(pose, from_frame(scene.sensor, triple(scene.torque[count:]), 0.0), 0.0)
    moment = to_frame(pose, from_frame(scene.sensor, triple(scene.torque[count + 3 :]), 0.0), 0.0)
    of_line = (_line(scene, bodies[link], variance)[2] * norm(force)) ** 2
    misfit = 0.0
    for j in range(count):
        expected = dot(column(scene.rows, 0, j), force) + dot(column(scene.rows, 3, j), moment)
        # Heavy tails, since friction under a load is not Gaussian.
        misfit += 4 * math.log1p((scene.torque[j] - expected) ** 2 / (scene.variance[j] + of_line) / 8)
    return misfit


@inlined
def estimate(
    scene: Record, body: Record, solids: Records, faces: Floats, variance: Floats, location: Record
) -> None:
    """Set the force's direction, the point, how it was found, and how far it moves with the line's error."""
    anchor, direction, deviation, pitch = _line(scene, body, variance)
    put(location.force, direction)
    reach = _DEVIATIONS * deviation
    across = cross(direction, (1.0, 0.0, 0.0) if abs(direction[0]) < 0.7 else (0.0, 1.0, 0.0))
    across = scale(reach / norm(across), across)
    miss, point, moved = np.inf, anchor, reach
    for side in range(5):
        shifted = add(anchor, across) if side else anchor
        own_miss, own_point = cross_link(body, solids, faces, shifted, direction)
        if side == 0:
            miss, point = own_miss, own_point
        moved, across = max(moved, norm(subtract(own_point, point))), cross(direction, across)
    put(location.point, point)
    location.uncertainty = moved + miss + 2 * body.shape_doubt
    # A twist about the line is no single force: two hands, or one that grips.
    if max(miss - 2 * body.shape_doubt, abs(pitch)) > _JUST_MISSED + 1.5 * reach:
        location.basis = UNKNOWN
    else:
        location.basis = AXIS if body.shape_doubt else NEAREST if miss > 0 else SURFACE
