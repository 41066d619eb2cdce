"""Meshes as shapes: the bounding capsule, and storage."""

import numpy as np
import pytest
import trimesh

from feeler.errors import RobotError
from feeler.robot.capsule import mesh_shape
from feeler.robot.file import load_robot, save_robot
from feeler.robot.geometry import transform
from feeler.robot.links import Shape

PLACE = transform((0.1, -0.2, 0.3), (0.4, -1.0, 2.0))


def with_box():
    box = trimesh.creation.box((0.1, 0.2, 0.4), PLACE)
    robot = load_robot("ur5e")
    first = dict(robot.links[0]) | {"shapes": [mesh_shape(box.vertices, box.faces)]}
    return robot.replace(links=[first, *robot.links[1:]]), box


def test_triangles_are_in_the_links_frame():
    robot, box = with_box()
    assert robot.links[0].shapes[0].triangles == pytest.approx(box.triangles, abs=1e-7)
    assert Shape(kind="sphere", radius=0.1).triangles is None


@pytest.mark.parametrize(("radius", "length"), [(0.05, 0.4), (0.1, 0.03), (0.004, 1.5)])
def test_a_capsules_mesh_gives_that_capsule(radius, length):
    mesh = trimesh.creation.capsule(length, radius, transform=PLACE)
    shape = mesh_shape(mesh.vertices, mesh.faces)
    assert (shape.radius, shape.length) == pytest.approx((radius, length), abs=1e-3)
    assert shape.xyz == pytest.approx(PLACE[:3, 3], abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_capsule_holds_every_point(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(300, 3)) * random.uniform(0.01, 0.2, 3) * (1, 1, seed % 3)
    shape = mesh_shape(points[:3], [[0, 1, 2]], enclose=points)
    axis = shape.transform[:3, 2]
    nearest = np.outer(((points - shape.xyz) @ axis).clip(-shape.length / 2, shape.length / 2), axis)
    assert 0.9 * shape.radius < np.linalg.norm(points - shape.xyz - nearest, axis=1).max() <= shape.radius


def test_a_mesh_is_saved_exactly_and_on_two_lines(tmp_path):
    robot, _ = with_box()
    save_robot(robot, tmp_path / "mesh.toml")
    assert load_robot(tmp_path / "mesh.toml") == robot
    assert robot.links[0].shapes[0].mesh.vertices in (tmp_path / "mesh.toml").read_text()


def test_an_edited_mesh_is_refused(tmp_path, load):
    robot, _ = with_box()
    shape = robot.links[0].shapes[0]
    save_robot(robot, tmp_path / "mesh.toml")
    text = (tmp_path / "mesh.toml").read_text()
    for old, new, cause in [
        (shape.mesh.vertices, shape.mesh.vertices[:-16], "damaged"),
        (shape.mesh.faces, shape.mesh.faces[:-3], "damaged"),
        (shape.mesh.faces, "", "damaged"),
        (repr(shape.radius), "0.05", "capsule that holds it"),
    ]:
        with pytest.raises(RobotError, match=rf"links\[1\].shapes\[1\].*{cause}"):
            load(text.replace(old, new))
