"""`detect_logs`: one job on many logs, none of which can cost another its result."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from feeler.batch.folders import find_logs
from feeler.batch.job import Job
from feeler.batch.store import Store
from feeler.detection.offline import Residuals
from feeler.detection.results import Detection
from feeler.errors import FeelerError, OutputError, SettingError
from feeler.files import printable

_progress = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """What became of one log.

    Attributes:
        log: Its path.
        detection: None if it failed.
        error: Why it failed.
        was_done: Whether the result is from an earlier run.
    """

    log: Path
    detection: Detection | None = None
    error: str | None = None
    was_done: bool = False


def detect_logs(
    paths: Iterable[str | PathLike[str]],
    job: Job,
    *,
    results: str | PathLike[str] | None = None,
    executor: Executor | None = None,
    on_residuals: Callable[[Path, Residuals], object] | None = None,
) -> tuple[Outcome, ...]:
    """Return an outcome for each log, in the order of the paths.

    Args:
        paths: Logs, and folders of them.
        job: The robot and the settings.
        results: A folder in which each result is kept as it comes. A log is skipped if it is done there and
            neither it nor the job has changed, unless its residuals are asked for.
        executor: Runs the logs; this process does, if there is none.
        on_residuals: Called with a log and each batch of its residuals. Not with an executor.

    Raises:
        LogError: A folder holds no log.
        OutputError: `results` cannot be written.
    """
    if executor and on_residuals:
        raise SettingError("residuals and reports are made in one process. Leave out --jobs and --dask.")
    logs = find_logs(map(Path, paths))
    store = None if results is None else Store(Path(results))
    outcomes: dict[Path, Outcome] = {}
    fingerprints: dict[Path, str] = {}
    for log in logs if store else ():
        with suppress(OSError, FeelerError):  # Reading it will say why.
            fingerprints[log] = job.fingerprint(log)
            if store and not on_residuals and (done := store.load(log, fingerprints[log])):
                outcomes[log] = Outcome(log, done, was_done=True)
    for outcome in _run([log for log in logs if log not in outcomes], job, executor, on_residuals):
        outcomes[outcome.log] = outcome
        if store and outcome.detection and outcome.log in fingerprints:
            store.save(outcome.log, fingerprints[outcome.log], outcome.detection)
        _progress.info("%d of %d logs are done", len(outcomes), len(logs))
    return tuple(outcomes[log] for log in logs)


def _run(
    logs: list[Path], job: Job, executor: Executor | None, on_residuals: Callable[..., object] | None
) -> Iterator[Outcome]:
    if executor is None:
        for log in logs:
            yield _outcome(log, partial(job.run, log, on_residuals and partial(on_residuals, log)))
        return
    # A worker may have another working folder.
    job = replace(job, columns=job.columns and job.columns.absolute())
    futures = {executor.submit(job.run, log.absolute()): log for log in logs}
    for future in as_completed(futures):
        yield _outcome(futures[future], future.result)


def _outcome(log: Path, result: Callable[[], Detection]) -> Outcome:
    try:
        return Outcome(log, result())
    except OutputError:
        raise
    except FeelerError as error:
        message = str(error)
    except BrokenExecutor:
        message = "the process that read it died. The file may be damaged, or memory short."
    except Exception as error:  # Whatever a file or a cluster does, the other logs must go on.
        message = f"failed with {type(error).__name__}: {error}"
    return Outcome(log, error=printable(message if log.name in message else f"{log}: {message}"))
