"""Reading the TOML files that users write, and writing outputs whole or not at all."""

import difflib
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from feeler.errors import FeelerError, OutputError

MAX_TOML_BYTES = 2_000_000


class Table(BaseModel):
    """A table of a user's file: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


AnyTable = TypeVar("AnyTable", bound=Table)


def printable(text: Path | str) -> str:
    r"""Return a path, or a message with one, in which a byte that is not UTF-8 is written as \xe9."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")


@contextmanager
def reading(path: Path, error: type[FeelerError]) -> Iterator[None]:
    """Raise `error` for a failure of the system to read `path`."""
    try:
        yield
    except OSError as cause:
        raise error(f"{path}: cannot be read: {cause.strerror}. Check the path.") from cause


def read_bytes(path: Path, limit: int, error: type[FeelerError]) -> bytes:
    """Return a small file's content; raise `error` if it is unreadable or longer than `limit` bytes."""
    with reading(path, error), path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise error(f"{path}: is larger than the limit of {limit / 1e6:g} MB. Is it the right file?")
    return content


def read_toml(path: Path, error: type[FeelerError], newest_format: int = 1) -> dict[str, Any]:
    """Return a TOML file's content; raise `error` if it is not one, or is from a newer feeler."""
    try:
        content = tomllib.loads(read_bytes(path, MAX_TOML_BYTES, error).decode("utf-8-sig"))
    except UnicodeDecodeError as cause:
        raise error(f"{path}: is not UTF-8 text (byte {cause.start}). Save it as UTF-8.") from cause
    except tomllib.TOMLDecodeError as cause:
        raise error(
            f"{path}: is not valid TOML: {cause}. Write decimals with a point, text in straight quotes, "
            "paths with forward slashes, and only plain spaces and line ends."
        ) from cause
    if isinstance(content.get("format"), int) and content["format"] > newest_format:
        raise error(f"{path}: has format {content['format']}, from a newer feeler. Upgrade feeler.")
    return content


def validate(table: type[AnyTable], content: Any, source: Path | str, error: type[FeelerError]) -> AnyTable:
    """Return `content` as `table`; raise `error` with one line for each key at fault."""
    try:
        return table.model_validate(content)
    except ValidationError as cause:
        found = cause.errors()
        # A list whose items were refused is also reported as too short, which would mislead.
        holders = {problem["loc"][:depth] for problem in found for depth in range(len(problem["loc"]))}
        problems = [_explain(table, problem) for problem in found if problem["loc"] not in holders]
        raise error(f"{source}: " + "\n  ".join(problems[:8])) from cause


def _explain(table: type[Table], problem: Any) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "extra_forbidden":
        known = _keys_at(table, problem["loc"][:-1])
        close = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, n=1)
        remedy = f"Did you mean '{close[0]}'?" if close else f"The keys here are: {', '.join(known)}."
        if problem["loc"][-1] in table.model_fields:
            remedy = "Move it to the top of the file, above the first [table]."
        return f"unknown key '{place}'. {remedy}"
    if problem["type"] == "missing":
        return f"'{place}' is missing. Add it."
    message = str(problem["msg"]).removeprefix("Value error, ").replace("Tuple", "The list")
    message = message.replace("tuple", "list").replace(" after validation", "")
    if not place:
        return message
    found = "" if isinstance(problem["input"], dict) else f" (found {str(problem['input'])[:60]})"
    commas = problem["type"] in ("too_long", "float_parsing") and "," in str(problem["input"])
    remedy = " If these are decimal commas, write points." if commas else ""
    return f"'{place}': {message.removesuffix('.')}{found}.{remedy}"


def _keys_at(table: type[Table], location: tuple[int | str, ...]) -> list[str]:
    for key in location:
        if key in table.model_fields:
            pending = [table.model_fields[str(key)].annotation]
            while pending:
                kind = pending.pop()
                if isinstance(kind, type) and issubclass(kind, Table):
                    table = kind
                    break
                pending.extend(get_args(kind))
    return list(table.model_fields)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Raise `OutputError` for a failure of the system to write the file or folder `path`."""
    try:
        yield
    except OutputError:
        raise
    except OSError as cause:
        reason = cause.strerror or cause
        raise OutputError(
            f"{path}: cannot be written: {reason}. Check the folder and its permissions."
        ) from cause


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block completes."""
    scratch = path.parent / f".{path.name}.{os.getpid()}.part"
    with writing(path):
        scratch.touch()
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
