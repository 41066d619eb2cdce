"""Xacro, MJCF and the corners of URDF, against Pinocchio and MuJoCo."""

import sys

import mujoco
import numpy as np
import pinocchio as pin
import pytest

from feeler import load_robot
from feeler.errors import RobotError
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.kinematics import link_poses
from tests.robot.oracle import Oracle, mujoco_terms
from tests.robot.urdfs import arm, joint, link, part, urdf

XACRO = """<robot name="sample" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="heavy" default="false"/>
  <xacro:include filename="$(find parts)/segment.xacro"/>
  <link name="l0"/>
  <xacro:segment n="1" mass="${4 if $(arg heavy) else 2}" length="$(arg size)"/>
  <xacro:segment n="2" mass="${xacro.load_yaml('masses.yaml')['fore']}" length="0.3"/>
</robot>""".replace("4 if $(arg heavy) else 2", "4 if str('$(arg heavy)') == 'true' else 2")
SEGMENT = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:macro name="segment" params="n mass length">
  <link name="l${n}"><inertial><origin xyz="${length / 2} 0 0"/><mass value="${mass}"/></inertial></link>
  <joint name="j${n}" type="continuous"><parent link="l${n - 1}"/><child link="l${n}"/>
    <origin xyz="${length} 0 0" rpy="${pi / 2} 0 0"/><axis xyz="0 0 1"/></joint>
</xacro:macro></robot>"""

MJCF = """<mujoco model="sample"><option gravity="0 3 -9.34"/>
<default><joint armature="0.3"/><default class="look"><geom contype="0" conaffinity="0"/></default></default>
<asset><mesh name="wedge" vertex="0 0 0  .1 0 0  0 .1 0  0 0 .1"/></asset>
<worldbody><geom type="plane" size="1 1 1"/>
  <body name="cube" pos="1 0 0"><freejoint/><geom size=".1"/></body>
  <body name="stand" pos="0.1 0.2 0.3" euler="10 20 30"><geom size=".1"/>
    <body name="upper" pos="0 0 .1" euler="0 40 0">
      <joint name="yaw" pos=".02 .03 0" ref="25" range="-90 90" actuatorfrcrange="-40 40"/>
      <joint name="pitch" axis="0 1 0" pos="0 0 .05" armature="0.7"/>
      <geom type="capsule" fromto="0 0 0 .3 0 0" size=".04"/><geom class="look" size=".2" mass="0"/>
      <body name="ram" pos=".3 0 0"><joint name="slide" type="slide" axis="1 0 1" ref=".1"/>
        <geom type="box" size=".05 .02 .03" pos=".1 0 0" euler="5 0 50"/>
        <body name="wrist" pos=".2 0 0"><joint name="roll" axis="1 0 0" pos="0 .01 0"/>
          <geom type="mesh" mesh="wedge"/><site name="attachment_site" pos=".1 0 .02" euler="0 90 0"/>
          <body name="left"><joint name="left_finger" type="slide"/><geom size=".02" pos="0 .03 0"/></body>
          <body name="right"><joint name="right_finger" type="slide"/><geom size=".02"/></body>
</body></body></body></body></worldbody></mujoco>"""


def states(robot):
    return np.random.default_rng(0).uniform(-1, 1, (2, 5, robot.joint_count))


@pytest.fixture
def workspace(tmp_path):
    """A package in a folder of another name, beside the arm's own."""
    for name, text in {
        "mine/arm.urdf.xacro": XACRO,
        "mine/masses.yaml": "fore: 1.5",
        "vendor-main/segment.xacro": SEGMENT,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def xacro_file(arguments, packages='{ parts = "vendor-main" }'):
    return f'urdf = "mine/arm.urdf.xacro"\nxacro_args = {arguments}\npackages = {packages}'


@pytest.mark.parametrize(
    ("arguments", "mass"), [("{ size = 0.4 }", 2), ('{ size = "0.4", heavy = true }', 4)]
)
def test_xacro_takes_arguments_and_packages(load, workspace, arguments, mass):
    first, second = load(xacro_file(arguments)).links
    assert (first.mass, first.xyz, first.com, second.mass) == (mass, (0.4, 0, 0), (0.2, 0, 0), 1.5)


def test_a_package_beside_the_arms_own_is_found(workspace):
    (workspace / "vendor-main").rename(workspace / "parts")
    (workspace / "mine/arm.urdf.xacro").write_text(XACRO.replace("$(arg size)", "0.5"))
    assert load_robot(workspace / "mine/arm.urdf.xacro").links[0].xyz == (0.5, 0, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xacro_file("{}"), "needs the argument 'size'.*xacro_args = { size ="),
        (xacro_file("{ size = 1, haevy = true }"), "no argument 'haevy'.*heavy, size"),
        (xacro_file("{ size = 1 }", "{}"), "needs the package 'parts'.*packages = { parts ="),
        ('urdf = "vendor-main/segment.xacro"', "defines macros, but no link"),
    ],
)
def test_what_a_xacro_file_lacks_is_named(load, workspace, text, cause):
    with pytest.raises(RobotError, match=cause):
        load(text)


def test_the_extra_for_xacro_is_named(load, workspace, monkeypatch):
    monkeypatch.setitem(sys.modules, "xacro", None)
    with pytest.raises(RobotError, match=r"\.\[xacro\]"):
        load(xacro_file("{}"))


def test_mjcf_has_mujocos_dynamics_and_frames(load, tmp_path):
    (tmp_path / "arm.xml").write_text(MJCF)
    robot, model = load_robot(tmp_path / "arm.xml"), mujoco.MjModel.from_xml_string(MJCF)
    assert robot.joint_names == ("yaw", "pitch", "slide", "roll")
    assert robot.drives.rotor_inertia == (0.3, 0.7, 0.3, 0.3)
    assert (robot.links[0].upper, robot.links[0].max_effort) == (pytest.approx(np.pi / 2), 40)
    assert [[one.kind for one in link.shapes] for link in robot.links[:3]] == [[], ["capsule"], ["box"]]
    q, dq = states(robot)
    theirs = mujoco_terms(model, robot.joint_names, q, dq)
    assert np.array(dynamics_terms(robot, q, dq)[:2]) == pytest.approx(theirs, abs=1e-9)
    data = mujoco.MjData(model)
    data.qpos[7:11] = q[0]
    mujoco.mj_kinematics(model, data)
    poses = link_poses(robot, q[:1])[0]
    assert (poses[-1] @ robot.flange.transform)[:3, 3] == pytest.approx(data.site_xpos[0])
    box = model.body("ram").geomadr[0]
    assert (poses[2] @ robot.links[2].shapes[0].transform)[:3, 3] == pytest.approx(data.geom_xpos[box])
    corners = robot.links[3].shapes[0].triangles.reshape(-1, 3)
    assert corners.max(axis=0) == pytest.approx([0.1, 0.09, 0.1], abs=1e-5)
    assert load('mjcf = "arm.xml"\ntip = "ram"').joint_count == 3


def test_joints_that_an_equality_couples_have_one_drive(tmp_path):
    couple = '<equality><joint joint1="pitch" joint2="yaw" polycoef="0.1 2 0 0 0"/></equality></mujoco>'
    (tmp_path / "arm.xml").write_text(MJCF.replace("</mujoco>", couple))
    robot = load_robot(tmp_path / "arm.xml")
    assert robot.couplings[1] == (0, 2, pytest.approx(0.1 - 2 * np.radians(25)))
    assert robot.drives.rotor_inertia == pytest.approx((0.3 + 4 * 0.7, 0.3, 0.3))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('vertex="0 0 0  .1 0 0  0 .1 0  0 0 .1"', 'file="gone.stl"', "MuJoCo cannot load it.*gone.stl"),
        ('type="slide" axis="1 0 1" ref=".1"', 'type="ball"', "'slide' has the type 'floating', within"),
    ],
)
def test_a_bad_mjcf_is_named(tmp_path, old, new, cause):
    (tmp_path / "arm.xml").write_text(MJCF.replace(old, new))
    with pytest.raises(RobotError, match=cause):
        load_robot(tmp_path / "arm.xml")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</robot>", '<gazebo><sensor:camera name="R&D"/></gazebo></robot>'),
        ("<robot ", '<robot xmlns="http://www.ros.org" '),
        ("<robot ", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" '),
        ("<robot ", "<!-- first -- of all --><robot "),
        ("<axis ", '<axis rpy="0 0 0" '),
        ("</robot>", link("box") + joint("loose", "base", "box", "floating") + "</robot>"),
        ("</robot>", link("cart") + joint("loose", "base", "cart", "planar") + "</robot>"),
        ("</robot>", part("finger", "j3_link", mimic=("gone", 1, 0)) + "</robot>"),
    ],
)
def test_what_urdfdom_loads_gives_the_same_dynamics(load, old, new):
    text = arm(3).replace(old, new)
    robot = load(urdf=text)
    plain = text.replace('"floating"', '"fixed"').replace('"planar"', '"fixed"')
    q, dq = states(robot)
    theirs = Oracle(pin.buildModelFromXML(plain), ["j1", "j2", "j3"]).terms(q, dq)
    assert np.array(dynamics_terms(robot, q, dq)) == pytest.approx(theirs, abs=1e-9)


def test_a_quaternion_turns_as_the_same_angles_do(load):
    turned = pin.Quaternion(pin.rpy.rpyToMatrix(0.5, -1, 2)).coeffs()
    text = arm(1).replace('rpy="0.5 0.0 0.0"', f'quat_xyzw="{" ".join(map(str, turned))}"')
    assert load(urdf=text).links[0].rpy == pytest.approx((0.5, -1, 2))


def test_a_floating_base_is_held_still(load):
    text = urdf(link("world"), joint("free", "world", "base", "floating"), link("base"), part("j1", "base"))
    assert load(urdf=text).joint_names == ("j1",)


def test_long_fingers_are_no_arms(load):
    digits = (
        part(f"{name}{k}", f"{name}{k - 1}_link" if k else "j3_link", xyz=(0.03, 0, 0))
        for name in ("index", "middle")
        for k in range(5)
    )
    assert load(urdf=arm(3, *digits)).joint_count == 3


def test_frankas_inflated_links_are_no_surface(load):
    ball = '<collision><geometry><sphere radius="0.2"/></geometry></collision>'
    for name, count in (("j1_link_sc", 0), ("cover", 1)):
        text = arm(1, link(name, 0, extra=ball), joint("fix", "j1_link", name, "fixed"))
        assert len(load(urdf=text).links[0].shapes) == count
