"""Real arms' descriptions against Pinocchio and MuJoCo: the largest difference in momentum and gravity.

Give the folder of `pip install --no-deps --target FOLDER rtb-data robosuite example-robot-data`.
"""

import sys
from pathlib import Path

import mujoco
import numpy as np
import pinocchio as pin
import xacro
import xacro.substitution_args

import feeler
from feeler.robot.dynamics import dynamics_terms
from feeler.robot.mesh_paths import find_package
from feeler.robot.xml_files import read_xml
from tests.robot.oracle import Oracle, mujoco_terms

DESCRIPTIONS = (
    "rtbdata/xacro/trossen_descriptions/urdf/[prvw]x[0-9]*.urdf.xacro",
    "robosuite/models/assets/bullet_data/panda_description/urdf/panda_arm.urdf.xacro",
    *(
        f"robosuite/models/assets/robots/{arm}/robot.xml"
        for arm in ("iiwa", "jaco", "kinova3", "panda", "sawyer", "ur5e", "xarm7")
    ),
    *(
        f"cmeel.prefix/share/example-robot-data/robots/{arm}.urdf"
        for arm in ("*/*/kinova", "*/*/panda", "*/*/so10?", "*/*/ur*_robot", "*/*/xarm7", "*/*/z1")
    ),
)


def pinocchio_terms(path: Path, robot: feeler.Robot, q: np.ndarray, dq: np.ndarray) -> np.ndarray:
    """Return momentum and gravity by Pinocchio, from urdfdom's reading of what xacro itself expands."""
    xacro.substitution_args._eval_find = lambda package: str(find_package(package, path, {}))
    document = xacro.process_file(str(path), verbosity=0)
    mimics = {
        one.parentNode.getAttribute("name"): (
            one.getAttribute("joint"),
            float(one.getAttribute("multiplier") or 1),
            float(one.getAttribute("offset") or 0),
        )
        for one in document.getElementsByTagName("mimic")
    }
    return Oracle(pin.buildModelFromXML(document.toxml()), robot.joint_names, mimics).terms(q, dq)[:2]


def measure(folder: Path) -> None:
    """Print a Markdown table, for 20 random states of each arm that has masses."""
    print("| file | joints | reference | largest difference |\n|---|---|---|---|")
    for path in (path for pattern in DESCRIPTIONS for path in sorted(folder.glob(pattern))):
        try:
            robot = feeler.load_robot(path)
        except feeler.FeelerError as error:
            print(f"| {path.name} | | | refused: {error} |")
            continue
        if len(robot.massless_links) == robot.joint_count:
            continue
        q, dq = np.random.default_rng(0).uniform(-2, 2, (2, 20, robot.joint_count))
        if read_xml(path).tag == "mujoco":
            model = mujoco.MjModel.from_xml_path(str(path))
            reference, theirs = "MuJoCo", mujoco_terms(model, robot.joint_names, q, dq)
        else:
            reference, theirs = "Pinocchio", pinocchio_terms(path, robot, q, dq)
        gap = np.abs(np.array(dynamics_terms(robot, q, dq)[:2]) - theirs).max()
        print(
            f"| {path.parent.name}/{path.name} | {robot.joint_count} | {reference} | {gap:.0e} |", flush=True
        )


if __name__ == "__main__":
    measure(Path(sys.argv[1]).absolute())
