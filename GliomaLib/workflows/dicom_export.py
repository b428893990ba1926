"""DICOM SEG that refers to the source series."""

from pathlib import Path

from GliomaLib import __version__
from GliomaLib.core.labels import LabelMap
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom_seg.writing import SourceSeries, open_source, write_seg
from GliomaLib.imaging.outputs import check_output, whole_file


def source_series(source: Path | None, out: Path) -> SourceSeries:
    """The series that was segmented, from its folder or one of its files."""
    if source is None:
        raise GliomaError(
            f"Cannot write {out}: DICOM SEG refers to a DICOM series. Give one, or save as NIfTI or NRRD.", ("source",)
        )
    series = open_source(source)
    check_output(out, series.files)
    return series


def write_dicom_seg(labels: LabelMap, series: SourceSeries, out: Path, automatic: bool = True) -> None:
    with whole_file(out) as draft:
        write_seg(labels, series, draft, "AUTOMATIC" if automatic else "SEMIAUTOMATIC", f"Glioma {__version__}")
