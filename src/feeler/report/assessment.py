"""The assessment of a cell, as a document to print, measure by and sign."""

import hashlib
import json
import math
from os import PathLike

from feeler.errors import CellError
from feeler.files import reading
from feeler.report.cell_views import FIELD_COLOURS, contact_view, floor_plan, speed_view
from feeler.report.page import write_page
from feeler.safety.assessing.assessment import NOTICE, CellAssessment
from feeler.safety.assessing.measuring import MeasuringPoint
from feeler.safety.assessing.premises import SOURCES


def write_assessment_report(result: CellAssessment, path: str | PathLike[str]) -> None:
    """Write the document of `assess`'s result to an HTML file."""
    cell, profile = result.cell, result.profile
    write_page(
        path,
        "assessment.html",
        title="Cell assessment",
        subject=f"{cell.robot.name}, {cell.files[0].name}",
        result=result,
        estimate=NOTICE,
        sources=SOURCES,
        field_colours=FIELD_COLOURS,
        views=[contact_view(result, from_above).svg() for from_above in (True, False)],
        speeds=[speed_view(profile, width).svg() for width in (820, 380)] if profile else None,
        floor_plan=floor_plan(result).svg() if result.fields else None,
        entry=_entry(result.plan[0]) if result.plan else None,
        fingerprints=_fingerprints(result),
    )


def _entry(point: MeasuringPoint) -> str:
    """Return the lines by which a cell file names the curve that was measured at a point."""
    keys = {"curve": f"{point.contact.id}.csv", "time": round(point.time, 2), "area": point.contact.area}
    keys |= {"against": point.contact.against, "speed": math.floor(1e3 * point.speed) / 1e3}
    lines = (f"{key} = {json.dumps(own, ensure_ascii=False)}" for key, own in keys.items() if own is not None)
    return "\n".join(["[[measurements]]", *lines])


def _fingerprints(result: CellAssessment) -> list[tuple[str, str]]:
    """Return each input's name and the start of its SHA-256, which tie a signature to these very files."""
    found = []
    for path in dict.fromkeys(result.cell.files):
        with reading(path, CellError), path.open("rb") as file:
            found.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()[:16]))
    return found
