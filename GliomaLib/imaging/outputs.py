"""Outputs are written whole or not at all, and never over an input."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from GliomaLib.errors import GliomaError

DRAFT_PREFIX = ".glioma-draft-"
_drafts: weakref.WeakSet[tempfile.TemporaryDirectory[str]] = weakref.WeakSet()


def check_output(out: Path, inputs: Iterable[Path | None], suffixes: tuple[str, ...] = ("",)) -> None:
    """Refuse an output path before the work is done."""
    if not out.name.endswith(suffixes):
        raise GliomaError(f"Cannot write {out}: its name must end in {' or '.join(suffixes)}.")
    if out.is_dir():
        raise GliomaError(f"Cannot write {out}: it is a folder. Give a file name.")
    if any(path and (out.samefile(path) if out.exists() and path.exists() else out == path) for path in inputs):
        raise GliomaError(f"Cannot write {out}: it is one of the inputs. Choose another name.")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A draft to write to, which replaces `path` once the block has succeeded."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the output: a rename is atomic only there, and patient data stays out of the temporary folder.
        _drafts.add(drafts := tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent))
        with drafts as folder:
            draft = Path(folder) / path.name
            yield draft
            os.replace(draft, path)
    except OSError as error:
        raise GliomaError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder's permissions and free space."
        ) from error


def remove_drafts() -> None:
    """For a process that is about to exit in the middle of its work."""
    for drafts in list(_drafts):
        drafts.cleanup()


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with whole_file(path) as draft:
        draft.write_text(text, encoding=encoding, newline="")
