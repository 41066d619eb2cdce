"""The wrench at the flange, supposing that a touch acted on the tool."""

from feeler.compiled import inlined
from feeler.locating.scene import column, factorise, fill_jacobian, whiten
from feeler.robot.dynamics import Records
from feeler.robot.triples import cross, put, subtract, to_frame, triple
from feeler.sensing.sample import Record

_DAMPING = 1e-3
_NEAR_SINGULAR = 0.04  # About the least singular value of the Jacobian, with lengths in the arm's reach.


@inlined
def wrench_from_base(scene: Record, location: Record) -> None:
    """Move the base sensor's wrench to the flange."""
    force, moment = (
        triple(scene.wrenches[scene.link_count - 1, 0]),
        triple(scene.wrenches[scene.link_count - 1, 1]),
    )
    moment = subtract(moment, cross(column(scene.flange, 0, 3), force))
    put(location.tool_wrench, to_frame(scene.flange, force, 0.0))
    put(location.tool_wrench[3:], to_frame(scene.flange, moment, 0.0))


@inlined
def wrench_from_joints(scene: Record, bodies: Records, location: Record) -> None:
    """Solve Jᵀ·wrench = torque by least squares, and note whether the pose hides part of the wrench."""
    fill_jacobian(scene, bodies, scene.link_count - 1, column(scene.flange, 0, 3))
    rows, matrix, wrench = scene.rows, scene.matrix, location.tool_wrench
    for j in range(scene.joint_count):
        for k in range(3):
            rows[k, j] /= scene.reach
    for i in range(7):
        for k in range(min(i + 1, 6)):
            matrix[i, k] = _DAMPING**2 * (i == k)
            for j in range(scene.joint_count):
                matrix[i, k] += rows[i, j] * rows[k, j]
    factorise(matrix, 6)
    whiten(matrix, matrix[6], 6)
    inverse_trace = 0.0
    for k in range(6):
        unit = matrix[7]
        for i in range(6):
            unit[i] = i == k
        whiten(matrix, unit, 6)
        wrench[k] = 0.0
        for i in range(6):
            inverse_trace += unit[i] ** 2
            wrench[k] += unit[i] * matrix[6, i] / (scene.reach if k < 3 else 1.0)
    put(wrench, to_frame(scene.flange, triple(wrench), 0.0))
    put(wrench[3:], to_frame(scene.flange, triple(wrench[3:]), 0.0))
    location.near_singularity = inverse_trace > _NEAR_SINGULAR**-2
