"""The wrench at the flange, supposing that a touch acted on the tool."""

from feeler.compiled import inlined
from feeler.locating.scene import column, fill_jacobian, solve_rows, whiten
from feeler.robot.dynamics import Records
from feeler.robot.triples import add, cross, put, scale, subtract, to_frame, triple
from feeler.sensing.sample import Record

_DAMPING = 1e-3
_NEAR_SINGULAR = 0.04  # About the least singular value of the Jacobian, with lengths in the arm's reach.


@inlined
def wrench_from_base(scene: Record, location: Record) -> None:
    """Move the base sensor's wrench to the flange."""
    pose = scene.poses[scene.link_count - 1]
    force = to_frame(pose, scale(scene.size, triple(scene.direction)), 0.0)
    lever = subtract(to_frame(pose, triple(scene.anchor), 1.0), column(scene.flange, 0, 3))
    moment = add(cross(lever, force), scale(scene.pitch, force))
    put(location.tool_wrench, to_frame(scene.flange, force, 0.0))
    put(location.tool_wrench[3:], to_frame(scene.flange, moment, 0.0))


@inlined
def wrench_from_joints(scene: Record, bodies: Records, location: Record) -> None:
    """Solve Jᵀ·wrench = torque by least squares, and note whether the pose hides part of the wrench."""
    fill_jacobian(scene, bodies, scene.link_count - 1, column(scene.flange, 0, 3))
    for j in range(scene.joint_count):
        for k in range(3):
            scene.rows[k, j] /= scene.reach
    force, moment = solve_rows(scene, _DAMPING)
    put(location.tool_wrench, to_frame(scene.flange, scale(1 / scene.reach, force), 0.0))
    put(location.tool_wrench[3:], to_frame(scene.flange, moment, 0.0))
    inverse_trace, unit = 0.0, scene.matrix[7]
    for k in range(6):
        for i in range(6):
            unit[i] = i == k
        whiten(scene.matrix, unit, 6)
        for i in range(6):
            inverse_trace += unit[i] ** 2
    location.near_singularity = inverse_trace > _NEAR_SINGULAR**-2
