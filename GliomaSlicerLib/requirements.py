"""Installing scikit-learn, which only the random forest needs, on first use."""

import subprocess
from pathlib import Path

import slicer.packaging
from slicer.i18n import tr as _

from GliomaLib.errors import GliomaError


def ensureScikitLearn() -> None:
    requirements = slicer.packaging.load_requirements(Path(__file__).with_name("requirements.txt"))
    try:
        slicer.packaging.pip_ensure(requirements, requester="Glioma")
    except (RuntimeError, subprocess.CalledProcessError) as error:
        raise GliomaError(
            _(
                "The random forest needs scikit-learn, which was not installed. Apply again and accept the"
                " installation, with a network connection, or choose another method."
            )
        ) from error
