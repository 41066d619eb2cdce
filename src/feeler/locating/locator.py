"""From the views of an event to its link, point and force."""

import math

import numpy as np

from feeler.arrays import Floats
from feeler.compiled import inlined, kernel
from feeler.lanes import aligned_zeros
from feeler.locating import from_base, from_joints, tool
from feeler.locating.scene import LOCATION, SCENE, SURFACE, UNKNOWN, feel, forget, place_links
from feeler.locating.surfaces import surfaces_of
from feeler.robot.dynamics import Records
from feeler.robot.model import Robot
from feeler.robot.triples import from_frame, put, scale, triple
from feeler.sensing.sample import Record
from feeler.sensing.views import VIEWS

_MODEL_ERROR = 0.03  # Share of each torque, for wrong torque constants and a flexing arm.
_LEAST_ODDS = 0.02  # Against the likeliest link, under which a link is ruled out.
_SURE_LINK = 0.9  # The probability of the link from which the joints alone give a point.
_WIDEST_POINT = 0.08  # Of the arm's reach: a point less certain than this is not given.


class Locator:
    """Locates the touches on one arm, by its base sensor or by its joints alone."""

    def __init__(self, robot: Robot, with_base: bool) -> None:
        self._surfaces = surfaces_of(robot)
        self._kernel = _locate_by_base if with_base else _locate_by_joints
        self._scenes = aligned_zeros(1, SCENE)
        scene = self._scenes[0]
        scene["joint_count"], scene["link_count"] = robot.joint_count, len(robot.links)
        scene["reach"], scene["poses"][-1] = robot.levers.max(), np.eye(3, 4)
        weight = math.hypot(*robot.gravity) * sum(link.mass for link in robot.links)
        scene["own_load"] = 0.25 * scene["reach"] * weight
        scene["flange"] = robot.flange.transform[:3]
        if robot.base_sensor:
            scene["sensor"] = robot.base_sensor.transform[:3]
        # Friction grows with a touch's load as it does with gravity's.
        load = robot.friction.load if robot.friction else None
        scene["model_error"][: robot.joint_count] = np.hypot(_MODEL_ERROR, load or 0.0)

    def locate(self, episodes: Records) -> Records:
        """Return a `LOCATION` for each `EPISODE`."""
        locations = np.zeros(len(episodes), LOCATION)
        self._kernel(self._scenes, *self._surfaces, episodes, locations)
        return locations


@kernel
def _locate_by_joints(
    scenes: Records, bodies: Records, solids: Records, faces: Floats, episodes: Records, locations: Records
) -> None:
    scene = scenes[0]
    for event in range(len(episodes)):
        episode, location = episodes[event], locations[event]
        view = _take_strongest(scene, bodies, episode, location)
        # The last round weighs the likeliest again, to have its points at hand.
        best, share = -np.inf, 0.0
        for turn in range(len(bodies), -1, -1):
            row = turn - 1
            if turn == 0:
                row, share = _choose(scene, bodies, location)
            scene.evidence[row] = from_joints.weigh_body(scene, bodies, solids, row, best)
            best = max(best, scene.evidence[row])
        from_joints.estimate(scene, bodies, solids, faces, row, location)
        is_fixed = share >= _SURE_LINK and location.uncertainty <= _WIDEST_POINT * scene.reach
        if is_fixed and not bodies[row].shape_doubt:
            location.basis = SURFACE
        else:
            forget(location.force)
        tool.wrench_from_joints(scene, bodies, location)
        _finish(scene, bodies, location, _peak_ratio(episode, view, 0, scene.joint_count))


@kernel
def _locate_by_base(
    scenes: Records, bodies: Records, solids: Records, faces: Floats, episodes: Records, locations: Records
) -> None:
    scene = scenes[0]
    count = scene.joint_count
    for event in range(len(episodes)):
        episode, location = episodes[event], locations[event]
        view = _take_strongest(scene, bodies, episode, location)
        from_base.take_wrench(scene, episode.view_torque[view], episode.view_variance[view])
        for row in range(len(bodies)):
            scene.evidence[row] = from_base.weigh_body(scene, bodies, solids, faces, row)
        row, _ = _choose(scene, bodies, location)
        from_base.estimate(scene, bodies, solids, faces, row, location)
        if row == scene.link_count or location.uncertainty > 2 * _WIDEST_POINT * scene.reach:
            location.basis = UNKNOWN
        location.uncertainty += from_base.distance_to_rivals(scene, row)
        tool.wrench_from_base(scene, location)
        _finish(scene, bodies, location, _peak_ratio(episode, view, count, count + 3))


@inlined
def _take_strongest(scene: Record, bodies: Records, episode: Record, location: Record) -> int:
    """Set the scene to an event's strongest view, and return which that is."""
    strongest = 0
    for view in range(VIEWS):
        if episode.view_weights[view] > episode.view_weights[strongest]:
            strongest = view
    for j in range(scene.joint_count):
        location.q[j] = episode.view_q[strongest, j]
    place_links(scene, bodies, location.q)
    feel(scene, episode.view_torque[strongest], episode.view_variance[strongest])
    return strongest


@inlined
def _choose(scene: Record, bodies: Records, location: Record) -> tuple[int, float]:
    """Set the link, candidates and direction, and return the likeliest body and its probability."""
    best = 0
    for row in range(len(bodies)):
        if scene.evidence[row] > scene.evidence[best]:
            best = row
    whole = 0.0
    for row in range(len(bodies)):
        odds = math.exp(scene.evidence[row] - scene.evidence[best])
        whole += odds
        if odds >= _LEAST_ODDS or row == best:
            location.candidates |= 1 << bodies[row].joint
    location.link = bodies[best].link
    location.direction = -1 if scene.torque[bodies[best].joint] < 0 else 1
    return best, 1 / whole


@inlined
def _peak_ratio(episode: Record, view: int, first: int, end: int) -> float:
    """Return how many times stronger a hit's peak is than a view, which averages over it; 1 for a push."""
    along = size = 1e-30
    for j in range(first, end):
        weight = episode.view_torque[view, j] / episode.view_variance[view, j]
        along += weight * episode.sharp_peak[j]
        size += weight * episode.view_torque[view, j]
    return 1.0 if np.isnan(episode.escalated) else max(1.0, along / size)


@inlined
def _finish(scene: Record, bodies: Records, location: Record, ratio: float) -> None:
    """Scale the forces to the peak, blank what is not known, and add the base frame."""
    put(location.force, scale(ratio, triple(location.force)))
    is_tool = location.candidates >> bodies[scene.link_count - 1].joint & 1
    for k in range(6):
        location.tool_wrench[k] *= ratio if is_tool else np.nan
    location.near_singularity &= is_tool
    if location.basis == UNKNOWN:
        forget(location.point)
        location.uncertainty = np.nan
    pose = scene.poses[location.link]
    put(location.point_in_base, from_frame(pose, triple(location.point), 1.0))
    put(location.force_in_base, from_frame(pose, triple(location.force), 0.0))
