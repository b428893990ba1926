"""The follow-up report: the conclusion, then the chart, the lesions, and the numbers behind them."""

from collections.abc import Sequence
from html import escape

from GliomaLib import __version__
from GliomaLib.core.provenance import Caveat
from GliomaLib.measures.response.course import Course
from GliomaLib.reporting import page, sections
from GliomaLib.reporting.follow_up.chart import chart_of
from GliomaLib.reporting.follow_up.lesion_pictures import VisitImages
from GliomaLib.reporting.follow_up.lesion_sections import lesion_sections
from GliomaLib.reporting.follow_up.rows import lesion_rows, line_summary_rows, visit_rows
from GliomaLib.reporting.follow_up.summary import other_verdicts, summary
from GliomaLib.reporting.follow_up.svg import chart_svg
from GliomaLib.reporting.follow_up.warnings import split_by_action
from GliomaLib.reporting.tables import Rows

_STYLE = """<style>
.details, .details table { font-size: 9pt } .details td:nth-child(-n+2):not(:last-child) { white-space: nowrap }
.slices { display: grid; gap: 2px 3px; margin: .4em 0; font-size: 8.5pt; line-height: 1.2; break-inside: avoid }
.slices img { margin: 0 } .slices div { position: relative } .slices .absent { place-self: center; color: #666 }
.slices span { position: absolute; top: 2px; left: 3px; color: #fff; text-shadow: 0 0 2px #000, 0 0 2px #000 }
</style>"""


def follow_up_html(
    course: Course,
    images: Sequence[VisitImages],
    warnings: Sequence[Caveat] = (),
    identifier: str = "",
    extra_sections: Sequence[str] = (),
    columns: str = "",
) -> str:
    """One self-contained page. Nothing identifies the patient but `identifier` and the visits' dates.

    Parameters
    ----------
    course : Course
    images : sequence of VisitImages
        One for each visit.
    warnings : sequence of Caveat
        Those about the scans and the segments. The timeline's own are added.
    identifier : str
    extra_sections : sequence of str
        HTML from `page.section`, to follow the pictures.
    columns : str
        Which columns of the user's table were used.
    """
    to_act_on, others = split_by_action([*course.warnings, *warnings], course.checked)
    parts = [
        _STYLE,
        _unchecked(course),
        _conclusion(course),
        sections.warnings(to_act_on),
        page.section("Size over time", chart_svg(chart_of(course))),
        page.section("Lines of treatment", _table(line_summary_rows(course))) if course.history.events else "",
        _visits(course, columns),
        *lesion_sections(course, images),
        *extra_sections,
        _reasons(course),
        page.section("Lesions", _table(lesion_rows(course))) if course.tracks else "",
        page.section("Remarks", _small("".join(page.paragraph(str(each)) for each in others))) if others else "",
        _provenance(course, images),
    ]
    return page.page("Glioma follow-up", identifier, parts)


def _unchecked(course: Course) -> str:
    unchecked = sum(not visit.checked for visit in course.visits)
    which = "these segmentations" if unchecked == len(course.visits) else f"{unchecked} of these segmentations"
    return page.alerts([f"Not checked: nobody has reviewed {which}, so sizes may be wrong."] if unchecked else [])


def _conclusion(course: Course) -> str:
    last = course.visits[-1]
    headline = f'<p style="font-size:15pt;font-weight:700">{escape(course.headline)}</p>'
    details = "".join(f"<li>{escape(line)}</li>" for line in summary(course)[1:])
    return page.section(
        f"Conclusion at {last.name}, by {'the reader' if last.override and last.computed else 'RANO 2.0'}",
        headline,
        page.paragraph(last.by_diameters.reason),
        f'<ul style="margin:.3em 0;padding-left:1.2em">{details}</ul>',
    )


def _visits(course: Course, columns: str) -> str:
    rows = [row | {"Visit": f"{number}. {row['Visit']}"} for number, row in enumerate(visit_rows(course), 1)]
    history = course.history
    given = f"Diagnosis: {history.diagnosis.words if history.diagnosis else 'not given'}. "
    given += f"History: {'; '.join(map(str, history.events))}." if history.events else "No date of treatment was given."
    if all(visit.steroids is None for visit in course.visits):
        given += " Steroids were not supplied."
    if all(visit.clinical is None for visit in course.visits):
        given += " Clinical status was not supplied."
    return page.section("Visits", _table(rows), _small(page.paragraph(f"{given} {columns}".strip())))


def _reasons(course: Course) -> str:
    paragraphs = []
    for number, visit in enumerate(course.visits, 1):
        lines = [visit.by_diameters.reason, *other_verdicts(visit)]
        if visit.steroids is not None:
            lines.append(
                f"Steroids: {visit.steroids if isinstance(visit.steroids, str) else f'{visit.steroids:g} mg'}."
            )
        if visit.clinical:
            lines.append(f"Clinical status: {visit.clinical}.")
        text = " ".join([*lines, *([str(visit.resection)] if visit.resection else []), *visit.remarks])
        text += f" The reader notes: {visit.note}" if visit.note else ""
        paragraphs.append(f"<p><b>{number}. {escape(f'{visit.title}: {visit.by_diameters}')}.</b> {escape(text)}</p>")
    return page.section("Reasons", _small("".join(paragraphs)))


def _provenance(course: Course, images: Sequence[VisitImages]) -> str:
    visits_by_detail: dict[str, list[str]] = {}
    for number, (visit, each) in enumerate(zip(course.visits, images, strict=True), 1):
        made = each.labels.provenance
        checked = "" if made.checked else "Checked by the user." if visit.checked else "Not checked."
        detail = " ".join(filter(None, (f"{made}.", checked, *made.notes)))
        visits_by_detail.setdefault(detail, []).append(str(number))
    rows: Rows = [
        {"Item": f"Visit {', '.join(numbers)}", "Detail": detail} for detail, numbers in visits_by_detail.items()
    ]
    method = "The visits are registered rigidly, and each is measured in the same axial planes."
    return page.section(
        "How this was made", _table([*rows, {"Item": "Report", "Detail": f"Glioma {__version__}. {method}"}])
    )


def _table(rows: Rows) -> str:
    cells = [{name: "" if cell is None else cell for name, cell in row.items()} for row in rows]
    return _small(page.table(cells))


def _small(html: str) -> str:
    return f'<div class="details">{html}</div>'
