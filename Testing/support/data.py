"""Where tests find real scans and other things that may be absent."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("GLIOMA_DATA", ROOT.parent / "shared" / "data"))
REAL_HEAD = Path("/usr/share/mricron/templates")
CASE = "BraTS2021_00000"


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("GLIOMA_REQUIRE_ALL") else pytest.skip)(reason)


def check_case(name=CASE):
    need((DATA / "check" / name).is_dir(), f"needs the real scans in {DATA}")
    return DATA / "check" / name
