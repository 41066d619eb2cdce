"""Mesh files, found and read, and the shapes that a robot file adds."""

import os
import subprocess
import sys

import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from feeler.errors import RobotError
from feeler.robot import surface
from feeler.robot.capsule import mesh_shape
from feeler.robot.file import load_robot, save_robot
from feeler.robot.kinematics import flange_pose, link_poses
from tests.robot.urdfs import joint, link, urdf

BOX = trimesh.creation.box(bounds=[(0, 0, 0), (0.1, 0.2, 0.4)])
STL = BOX.export(file_type="stl")
URDF = 'urdf = "arm.urdf"\n'
UR = 'model = "ur5e"\n'


def part(name="a.stl", role="collision", more="", origin=""):
    return f'<{role}>{origin}<geometry><mesh filename="{name}" {more}/></geometry></{role}>'


def arm(*parts):
    return urdf(link("base"), joint("j", "base", "a"), link("a", extra="".join(parts)))


def write(path, content=STL):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def triangles_of(robot):
    (shape,) = robot.links[0].shapes
    return shape.triangles


def bounds(triangles):
    return np.array([triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))])


def volume(triangles):
    return np.linalg.det(triangles).sum() / 6


def outward(triangles, centre):
    return np.linalg.det(triangles - centre) > 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.STL", STL),
        ("a.stl", b"solid" + STL[5:]),
        ("a.stl", BOX.export(file_type="stl_ascii").replace("solid ", "solid Träger", 1).encode("latin-1")),
        ("a.obj", "\ufeffmtllib gone.mtl\r\n" + BOX.export(file_type="obj").replace("\n", "\r\n")),
        ("a.dae", BOX.export(file_type="dae")),
    ],
    ids=["binary", "binary named solid", "text", "obj", "dae"],
)
def test_each_format_gives_the_box(load, tmp_path, name, content):
    write(tmp_path / name, content)
    triangles = triangles_of(load(urdf=arm(part(name))))
    assert bounds(triangles) == pytest.approx(BOX.bounds, abs=1e-6)
    assert volume(triangles) == pytest.approx(0.008)


def test_a_dae_keeps_its_unit_and_nodes_and_needs_no_material(load, tmp_path):
    text = BOX.copy().apply_scale(100).export(file_type="dae").decode()
    for old, new in [
        ("<up_axis>", '<unit name="cm" meter="0.01"/><up_axis>'),
        ("<instance_geometry", "<translate>0 0 50</translate><instance_geometry"),
        ('target="#', 'target="#gone'),
    ]:
        assert old in text
        text = text.replace(old, new)
    write(tmp_path / "a.dae", text)
    expected = BOX.bounds + np.array([0, 0, 0.5])
    assert bounds(triangles_of(load(urdf=arm(part("a.dae"))))) == pytest.approx(expected, abs=1e-6)


def test_scale_and_origin_agree_with_mujoco(load, tmp_path):
    mesh = write(tmp_path / "a.stl", BOX.copy().apply_scale(1000).export(file_type="stl"))
    solid = part(mesh, more='scale="0.001 -0.002 0.0005"', origin='<origin xyz="0.1 0 0.2" rpy="0.3 -1 2"/>')
    fixed = joint("f", "a", "b", "fixed", (0, 0.1, 0.3), (1, 0.2, -0.4)) + link("b", extra=solid)
    robot = load(urdf=urdf(link("base"), joint("j", "base", "a"), link("a"), fixed))
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "arm.urdf"))
    turn = Rotation.from_quat(model.geom_quat[0], scalar_first=True)
    expected = turn.apply(model.mesh_vert.astype(float)) + model.geom_pos[0]
    triangles = triangles_of(robot)
    assert np.linalg.norm(triangles.reshape(-1, 1, 3) - expected, axis=2).min(axis=0).max() < 1e-6
    assert volume(triangles) == pytest.approx(0.008)


@pytest.mark.parametrize("holes", [0, 3])
@pytest.mark.parametrize("share_turned", [0.4, 1])
def test_faces_are_turned_outward(load, tmp_path, holes, share_turned):
    ball = trimesh.creation.icosphere(2, 0.1)
    one = ball.triangles[holes:].copy()
    turned = np.random.default_rng(0).random(len(one)) < share_turned
    one[turned] = one[turned, ::-1]
    both = np.vstack([one, ball.triangles + np.array([0.5, 0, 0])])
    write(tmp_path / "a.stl", trimesh.Trimesh(**trimesh.triangles.to_kwargs(both)).export(file_type="stl"))
    triangles = triangles_of(load(urdf=arm(part())))
    assert len(triangles) == len(both)
    assert outward(triangles, np.where(triangles[:, :1, :1] > 0.25, [0.5, 0, 0], 0)).all()


def test_a_large_mesh_is_reduced_and_seven_fit_in_a_file(load, tmp_path):
    ring = trimesh.creation.torus(0.2, 0.06, major_sections=160, minor_sections=80)
    write(tmp_path / "a.stl", ring.export(file_type="stl"))
    (shape,) = load(urdf=arm(part())).links[0].shapes
    assert len(shape.triangles) <= 2000 < len(ring.faces)
    points = np.vstack([shape.triangles.mean(axis=1), *shape.triangles])
    assert np.abs(np.hypot(np.hypot(*points.T[:2]) - 0.2, points[:, 2]) - 0.06).max() < 0.003
    assert volume(shape.triangles) == pytest.approx(2 * np.pi**2 * 0.2 * 0.06**2, rel=0.02)
    panda = load_robot("panda")
    panda = panda.replace(links=[dict(link) | {"shapes": [shape]} for link in panda.links])
    save_robot(panda, tmp_path / "saved.toml")
    assert (tmp_path / "saved.toml").stat().st_size < 250_000
    assert load_robot(tmp_path / "saved.toml") == panda


def test_a_mesh_that_cannot_be_reduced_closely_is_refused(load, tmp_path, monkeypatch):
    monkeypatch.setattr(surface, "REDUCTIONS", ((20, 0.003), (40, 0.005)))
    write(tmp_path / "a.stl", trimesh.creation.icosphere(2, 0.2).export(file_type="stl"))
    with pytest.raises(RobotError, match="320 faces, and 40 cannot follow them within 5 mm"):
        load(urdf=arm(part()))


def test_an_arm_that_could_not_be_loaded_again_is_refused():
    ball = trimesh.creation.icosphere(4, 0.1)
    links = [{"name": "a", "joint": "j", "shapes": [mesh_shape(ball.vertices, ball.faces)] * 19}]
    with pytest.raises(RobotError, match=r"19 meshes would take 1\.56 MB"):
        load_robot("ur5").replace(links=links)


def test_visual_geometry_serves_only_where_there_is_no_collision_geometry(load, tmp_path):
    write(tmp_path / "a.stl")
    write(tmp_path / "bad.stl", b"")
    ball = '<visual><geometry><sphere radius="0.1"/></geometry></visual>'
    assert len(triangles_of(load(urdf=arm(part("bad.stl", "visual"), part())))) == 12
    assert len(triangles_of(load(urdf=arm(part(role="visual"), part("gone.stl"))))) == 12
    assert load(urdf=arm(ball)).links[0].shapes[0].radius == 0.1


@pytest.mark.parametrize(
    ("name", "place", "variable"),
    [
        ("m\\a.stl", "ws/arm-main/urdf/m/a.stl", None),
        ("../m/a b.stl", "ws/arm-main/m/a b.stl", None),
        ("m/a.stl", "ws/arm-main/m/a.stl", None),
        ("file://{}/far/a%20b.stl", "far/a b.stl", None),
        ("package://arm-main/m/a.stl", "ws/arm-main/m/a.stl", None),
        ("package://declared/m/a.stl", "ws/arm-main/m/a.stl", None),
        ("package://tool/m/a.stl", "ws/tool/m/a.stl", None),
        ("package://tool/m/a.stl", "far/tool/m/a.stl", "ROS_PACKAGE_PATH"),
        ("package://nested/m/a.stl", "far/repository/folder/m/a.stl", "ROS_PACKAGE_PATH"),
        ("package://tool/m/a.stl", "far/share/tool/m/a.stl", "AMENT_PREFIX_PATH"),
    ],
)
def test_a_mesh_is_found(tmp_path, monkeypatch, name, place, variable):
    path = write(tmp_path / "ws/arm-main/urdf/arm.urdf", arm(part(name.format(tmp_path))))
    write(tmp_path / "ws/arm-main/package.xml", "<package><name>declared</name></package>")
    write(tmp_path / "far/repository/folder/package.xml", "<package><name>nested</name></package>")
    write(tmp_path / "ws/other/m/a.stl")
    if variable:
        monkeypatch.setenv(variable, os.pathsep.join(str(tmp_path / entry) for entry in ("gone", "far")))
    monkeypatch.chdir(path.parent)
    assert load_robot("arm.urdf").links[0].shapes == ()
    write(tmp_path / place)
    assert len(triangles_of(load_robot("arm.urdf"))) == 12


def test_a_robot_file_says_where_a_package_is(load, tmp_path):
    write(tmp_path / "far/m/a.stl")
    write(tmp_path / "p/m/a.stl", b"")
    assert len(triangles_of(load(URDF + 'packages.p = "far"', arm(part("package://p/m/a.stl"))))) == 12
    with pytest.raises(RobotError, match=r"a\.stl: does not exist. Correct `packages.p`"):
        load(URDF + 'packages.p = "far/m"')
    with pytest.raises(RobotError, match=r"no mesh is in the package 'q'.*uses: p"):
        load(URDF + 'packages.q = "far"')


def test_no_mesh_library_is_imported_for_missing_or_stored_meshes(load, tmp_path):
    write(tmp_path / "a.stl")
    save_robot(load(urdf=arm(part())), tmp_path / "saved.toml")
    (tmp_path / "a.stl").unlink()
    script = (
        "import sys, feeler; print([len(feeler.load_robot(path).links[0].shapes) for path in sys.argv[1:]], "
        "'trimesh' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "arm.urdf", tmp_path / "saved.toml"]
    assert subprocess.check_output(command, text=True).strip() == "[0, 1] False"


BAD_MESHES = {
    "cut binary": ("a.stl", STL[:-70], "", "not a whole STL"),
    "cut text": ("a.stl", BOX.export(file_type="stl_ascii")[:-200], "", "not a whole STL"),
    "stl commas": ("a.stl", BOX.export(file_type="stl_ascii").replace(".", ","), "", "not a whole STL"),
    "obj commas": ("a.obj", BOX.export(file_type="obj").replace(".", ","), "", "not a whole OBJ"),
    "typeset minus": ("a.obj", BOX.export(file_type="obj").replace("0.4", "−0.4"), "", "not a whole OBJ"),
    "cut dae": ("a.dae", BOX.export(file_type="dae")[:-200], "", "not a whole DAE"),
    "empty": ("a.obj", "", "", "no triangles"),
    "pointer": ("a.stl", "version https://example.org/lfs\nsize 684\n", "", "git lfs pull"),
    "nan": ("a.stl", STL[:96] + np.float32("nan").tobytes() + STL[100:], "", "not a number"),
    "line": ("a.obj", "v 0 0 0\nv 0 0 1\nv 0 0 2\nf 1 2 3\n", "", "has an area"),
    "step": ("a.step", STL, "", "not an STL, OBJ or DAE"),
    "mm": ("a.stl", BOX.copy().apply_scale(1000).export(file_type="stl"), "", "400 m across.*millimetres"),
    "scaled twice": ("a.stl", STL, 'scale="0.001 0.001 0.001"', "0.4 mm across"),
    "misspelt": ("a.stl", STL, 'scal="2 2 2"', "Did you mean 'scale'"),
    "scale commas": ("a.stl", STL, 'scale="0,5 0,5 0,5"', "decimal points"),
}


@pytest.mark.parametrize(("name", "content", "more", "cause"), BAD_MESHES.values(), ids=BAD_MESHES)
def test_a_bad_mesh_is_named_and_can_be_left_out(load, tmp_path, name, content, more, cause):
    write(tmp_path / name, content)
    with pytest.raises(RobotError, match=f"arm.urdf: link 'a': .*{cause}"):
        load(urdf=arm(part(name, more=more)))
    for remedy in ("meshes = false", "shapes.a.replace = []"):
        assert load(URDF + remedy).links[0].shapes == ()


def test_a_robot_file_adds_and_replaces_shapes(load, tmp_path):
    write(tmp_path / "a.stl")
    plain = load(UR)
    robot = load(
        UR + f'shapes.{plain.links[1].name}.add = [{{ kind = "sphere", radius = 0.1, xyz = [0.2, 0, 0] }}]\n'
        f'shapes.{plain.links[0].name}.replace = [{{ mesh = "a.stl", scale = 0.5, xyz = [0, 0, 1] }}]'
    )
    assert bounds(triangles_of(robot)) == pytest.approx(np.array([(0, 0, 1), (0.05, 0.1, 1.2)]), abs=1e-6)
    kept, added = robot.links[1].shapes
    assert (kept, added.radius, added.xyz) == (*plain.links[1].shapes, 0.1, (0.2, 0, 0))
    assert robot.links[2:] == plain.links[2:]


def test_the_tools_shapes_are_in_the_flanges_frame(load, tmp_path):
    write(tmp_path / "a.stl")
    robot = load(
        UR + "flange = { xyz = [0, 0.1, 0], rpy = [1.5707963267949, 0, 0] }\n"
        'tool.shapes = [{ mesh = "a.stl" }, '
        '{ kind = "cylinder", radius = 0.02, length = 0.2, xyz = [0, 0, 0.3] }]'
    )
    _, mesh, rod = robot.links[-1].shapes
    assert bounds(mesh.triangles) == pytest.approx(np.array([(0, -0.3, 0), (0.1, 0.1, 0.2)]), abs=1e-6)
    assert (*rod.xyz, *rod.transform[:3, 2]) == pytest.approx((0, -0.2, 0, 0, -1, 0))
    save_robot(robot, tmp_path / "saved.toml")
    assert load_robot(tmp_path / "saved.toml") == robot


@pytest.mark.parametrize("convention", ["standard", "modified"])
def test_a_dh_arms_shapes_are_in_its_dh_frames(load, convention):
    robot = load(
        f'dh = {{ convention = "{convention}", a = [0.4], d = [0.1], alpha = [1] }}\n'
        'shapes.link1.add = [{ kind = "sphere", radius = 0.1 }]'
    )
    assert link_poses(robot, [0.3])[0] @ robot.links[0].shapes[0].transform == pytest.approx(
        flange_pose(robot, [0.3])
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shapes.forearm.add = []", "names no moving link. Choose from .*forearm_link"),
        ("shapes.forearm_link.ad = []", "Did you mean 'add'"),
        ('tool.shapes = [{ mesh = "gone.stl" }]', "gone.stl: cannot be read"),
        ("tool.shapes = [{ radius = 0.1 }]", "needs a `kind`"),
        ('tool.shapes = [{ kind = "sphere", radius = 0.1, scale = 2 }]', "a sphere has no `scale`"),
        ('tool.shapes = [{ kind = "cylinder", radius = 0.1 }]', "needs a `length`"),
        ('tool.shapes = [{ kind = "box", size = [80, 80, 150] }]', "millimetres"),
        ('tool.shapes = [{ kind = "sphere", radius = 15 }]', "millimetres"),
        ('tool.shapes = [{ kind = "sphere", radius = 0.1, xyz = [0, 0, 12] }]', "millimetres"),
        ("meshes = false", "there is no `urdf`"),
    ],
)
def test_bad_shapes_are_named(load, text, cause):
    with pytest.raises(RobotError, match=f"robot.toml: .*{cause}"):
        load(UR + text)
