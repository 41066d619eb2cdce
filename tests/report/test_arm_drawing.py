import numpy as np
import pytest
import trimesh

from feeler.report.arm_drawing import surface_of
from feeler.robot.links import Shape

PLACE = {"xyz": (0.1, -0.2, 0.3), "rpy": (0.3, -0.5, 1.0)}


@pytest.mark.parametrize(
    ("size", "volume"),
    [
        ({"kind": "box", "size": (0.1, 0.2, 0.3)}, 0.006),
        ({"kind": "sphere", "radius": 0.1}, 4 / 3 * np.pi * 1e-3),
        ({"kind": "cylinder", "radius": 0.1, "length": 0.3}, np.pi * 3e-3),
        ({"kind": "capsule", "radius": 0.1, "length": 0.3}, 13 / 3 * np.pi * 1e-3),
    ],
)
def test_a_drawn_shape_faces_outward_and_has_its_volume_and_place(size, volume):
    drawn = trimesh.Trimesh(*surface_of(Shape(**size, **PLACE)), process=False)
    assert drawn.volume == pytest.approx(volume, rel=0.06)
    assert drawn.center_mass == pytest.approx(PLACE["xyz"])
