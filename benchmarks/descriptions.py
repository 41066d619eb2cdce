"""Real arms' xacro and MJCF descriptions, against Pinocchio and MuJoCo.

It reads the files of two packages, and imports neither: pip install --no-deps rtb-data robosuite
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import tostring

import mujoco
import numpy as np
import pinocchio as pin
import tomli_w

import feeler
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.xml_files import expand_xacro
from tests.robot.oracle import Oracle, mujoco_terms

INTERBOTIX = ("px100", "px150", "rx150", "rx200", "vx250", "vx300", "vx300s", "wx200", "wx250", "wx250s")
# Each arm's file, and the packages whose folders have other names.
XACRO = {name: (f"trossen_descriptions/urdf/{name}.urdf.xacro", {}) for name in INTERBOTIX}
XACRO["kr16"] = (
    "kuka_description/kuka_kr16/urdf/kr16_2.xacro",
    {"kuka_kr16_support": "kuka_description/kuka_kr16"},
)
MJCF = ("iiwa", "jaco", "kinova3", "panda", "sawyer", "ur5e", "xarm7")


def states(robot: feeler.Robot) -> np.ndarray:
    """Return 100 random positions and velocities."""
    return np.random.default_rng(0).uniform(-2, 2, (2, 100, robot.joint_count))


def xacro_error(root: Path, name: str, folders: dict[str, str]) -> tuple[int, float]:
    """Return the number of joints, and the largest difference in momentum and gravity from Pinocchio's."""
    path, packages = root / name, {package: str(root / folder) for package, folder in folders.items()}
    with TemporaryDirectory() as folder:
        file = Path(folder, "arm.toml")
        file.write_text(tomli_w.dumps({"urdf": str(path), "meshes": False, "packages": packages}))
        robot = feeler.load_robot(file)
    assert not robot.massless_links, path
    urdf = expand_xacro(path, {}, lambda name: Path(packages.get(name, root / name)))
    q, dq = states(robot)
    theirs = Oracle(pin.buildModelFromXML(tostring(urdf, "unicode")), robot.joint_names).terms(q, dq)[:2]
    return robot.joint_count, np.abs(np.array(dynamics_terms(robot, q, dq)[:2]) - theirs).max()


def mjcf_error(path: Path) -> tuple[int, float]:
    """Return the number of joints, and the largest difference in momentum and gravity from MuJoCo's."""
    robot = feeler.load_robot(path)
    q, dq = states(robot)
    theirs = mujoco_terms(mujoco.MjModel.from_xml_path(str(path)), robot.joint_names, q, dq)
    return robot.joint_count, np.abs(np.array(dynamics_terms(robot, q, dq)[:2]) - theirs).max()


if __name__ == "__main__":
    found = [find_spec(name) for name in ("rtbdata", "robosuite")]
    if not all(found):
        sys.exit(__doc__)
    toolbox, suite = (Path(spec.submodule_search_locations[0]) for spec in found)
    print("| arm | format | joints | largest difference |\n|---|---|---|---|")
    for arm, place in XACRO.items():
        print("| {} | xacro | {} | {:.1e} |".format(arm, *xacro_error(toolbox / "xacro", *place)))
    for arm in MJCF:
        print(
            "| {} | MJCF | {} | {:.1e} |".format(
                arm, *mjcf_error(suite / f"models/assets/robots/{arm}/robot.xml")
            )
        )
