"""The receipts of releases 0.1.0 and 0.2.0, which lie apart from their label maps."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from GliomaLib.core.provenance import Receipt
from GliomaLib.imaging.labels.records import Record
from GliomaLib.imaging.outputs import LEDGER, Output, digest

BATCH_RECEIPTS = "done"
_DAMAGE = (OSError, ValueError, LookupError, TypeError)


def old_receipt(path: Path) -> Receipt | None:
    """For a map under the name that Glioma gave it. None if nothing says which scans it was made on."""
    record = Record.from_text(Output(path).record())
    own_model = bool(record and "the user's file" in record.provenance.description)
    name = re.sub(r"_(seg|dseg)\.nii\.gz$", "", path.name)
    with suppress(*_DAMAGE):
        stored = json.loads((path.parent / LEDGER / "follow" / "receipts.json").read_bytes())[name]
        return Receipt(stored["scans"], own_model=own_model, extent=tuple(stored["recipe"][0]))
    for folder in path.parents[:4]:  # A BIDS derivative has its maps in sub-*/ses-*/anat/.
        with suppress(*_DAMAGE):
            stored = json.loads((folder / BATCH_RECEIPTS / f"{name}.json").read_bytes())
            if folder / stored["row"]["labels"] == path:
                return Receipt(stored["scans"], own_model=own_model, uncertainty=stored["row"].get("uncertainty"))
    return None


def old_scans_digests(contrasts: tuple[str, ...], checksums: Sequence[str]) -> tuple[str, str]:
    """As a batch's receipts have it, and as a timeline's."""
    return hashlib.sha256(" ".join(sorted(checksums)).encode()).hexdigest(), digest(contrasts, sorted(checksums))
