"""The robot file that `feeler init` writes around the user's own description."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from feeler.diagnosis.mending import write_toml
from feeler.errors import SettingError
from feeler.robot.file import BUILT_IN_ARMS, DESCRIPTION_SUFFIXES, description_key, load_robot, save_robot
from feeler.robot.model import Robot


class Description:
    """What the user gave as the robot, with a `tip`, xacro's arguments and packages if it needs them.

    Attributes:
        robot: The arm.
        is_complete: Whether `--robot` can take it as it was given.
    """

    def __init__(
        self, source: str, tip: str | None, xacro_args: Mapping[str, str], packages: Mapping[str, str]
    ) -> None:
        self._source = source
        folders = {name: Path(folder).resolve().as_posix() for name, folder in packages.items()}
        options = {"tip": tip, "xacro_args": xacro_args, "packages": folders}
        self._options = {key: value for key, value in options.items() if value}
        self._is_file = Path(source).suffix.lower() in DESCRIPTION_SUFFIXES
        self.is_complete = not self._is_file and source.lower() not in BUILT_IN_ARMS
        if not self._options:
            self.robot = load_robot(source)
            return
        if not self._is_file:
            raise SettingError(
                "--tip, --xacro-arg and --package are about a URDF, xacro or MJCF file. Give one as --robot."
            )
        with TemporaryDirectory() as folder:
            self.write(draft := Path(folder, f"{Path(source).stem}.toml"), {}, [])
            self.robot = load_robot(draft)

    def write(self, path: Path, settings: Mapping[str, Any], notes: Sequence[str]) -> None:
        """Write a robot file for the arm, with more `settings`, and `notes` as its first comments."""
        if self.is_complete:  # The user's own robot file names others, which its copy might not find.
            save_robot(with_settings(self.robot, settings), path)
            return
        arm = {"model": self._source.lower()}
        if self._is_file:
            file, folder = (
                Path(self._source).parent.resolve() / Path(self._source).name,
                path.parent.resolve(),
            )
            is_near = file.is_relative_to(folder.parent)
            arm = {description_key(file): Path(os.path.relpath(file, folder) if is_near else file).as_posix()}
        write_toml({"format": 1, **arm, **self._options, **settings}, path, notes)


def with_settings(robot: Robot, settings: Mapping[str, Any]) -> Robot:
    """Return a robot with more tables of a robot file. Those of its [drives] that are not named stay."""
    return robot.replace(**{**settings, "drives": dict(robot.drives) | settings.get("drives", {})})
