"""Descriptions as XML: read as leniently as urdfdom reads them, and with xacro's macros expanded."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from feeler.errors import RobotError, installing
from feeler.files import read_bytes

MAX_XML_BYTES = 10_000_000

XacroValue = str | bool | int | float

_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)
_BARE_AMPERSAND = re.compile(rb"&(?!\0|#?\w+;)")


def read_xml(path: Path) -> Element:
    """Return a file's root. Like urdfdom, it ignores namespaces, and whatever comments hold."""
    content = read_bytes(path, MAX_XML_BYTES, RobotError)
    if content.startswith(b"version https://git-lfs"):
        raise RobotError(f"{path}: is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`.")
    content = _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content)
    try:
        return _parse(_BARE_AMPERSAND.sub(b"&amp;", content).lstrip())
    except (expat.ExpatError, LookupError, ValueError) as cause:
        raise RobotError(
            f"{path}: is not valid XML: {cause}. Give a URDF, xacro or MJCF file, saved as UTF-8."
        ) from cause


def _parse(content: bytes) -> Element:
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.Parse(content, True)
    return builder.close()


def is_xacro(path: Path, root: Element) -> bool:
    """Return whether a file has macros to expand."""
    return path.suffix.lower() == ".xacro" or any(element.tag.startswith("xacro:") for element in root.iter())


class _Arguments(dict[str, str]):
    """Xacro's arguments, with the names that the file has asked for."""

    def __init__(self, given: Mapping[str, XacroValue]) -> None:
        spelt = {name: str(value).lower() if type(value) is bool else value for name, value in given.items()}
        super().__init__({name: str(value) for name, value in spelt.items()})
        self.asked: set[object] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def expand_xacro(path: Path, given: Mapping[str, XacroValue], find_package: Callable[[str], Path]) -> Element:
    """Return the URDF that a xacro file gives with these arguments. It needs no ROS.

    Args:
        path: The xacro file.
        given: The values of its `$(arg NAME)`.
        find_package: Gives the folder for `$(find PACKAGE)`, or raises `RobotError`.
    """
    try:
        import xacro
        from xacro import substitution_args
    except ImportError as cause:
        raise RobotError(
            f"{path}: is a xacro file. Reading it needs an extra. {installing('xacro')}"
        ) from cause

    def find(package: str) -> str:
        return find_package(package).absolute().as_posix()

    arguments = _Arguments(given)
    # Xacro has no setting for its search of packages, which would import ROS's index.
    with (
        patch.object(substitution_args, "_eval_find", find),
        patch.dict(substitution_args._eval_dict, find=find),
    ):
        try:
            document: Any = xacro.process_file(str(path.absolute()), mappings=arguments, verbosity=0)
        except Exception as cause:  # Its expressions are Python, and may raise anything.
            raise RobotError(f"{path}: {_explain(cause)}") from cause
    if unused := [name for name in given if name not in arguments.asked]:
        known = ", ".join(sorted(map(str, arguments.asked))) or "there are none"
        raise RobotError(f"{path}: has no argument '{unused[0]}'. Under `xacro_args`, use its own: {known}.")
    root = _parse(document.documentElement.toxml().encode())
    if root.find("link") is None:
        raise RobotError(
            f"{path}: defines macros, but no link. Give the xacro file that includes this one and calls them."
        )
    return root


def _explain(cause: Exception) -> str:
    inner: BaseException | None = cause
    while inner is not None:
        if isinstance(inner, RobotError):
            return str(inner)
        inner = getattr(inner, "exc", None)
    reason = " ".join(str(cause).split())[:400]
    if missing := re.search(r"Undefined substitution argument '?([\w.-]+)", reason):
        return (
            f"needs the argument '{missing[1]}'. Write a robot file with `urdf = \"FILE\"` and "
            f'`xacro_args = {{ {missing[1]} = "VALUE" }}`.'
        )
    return f"xacro cannot expand it: {reason}. Check the file, and `xacro_args` in the robot file."
