"""Work on a visit that need not be done twice, such as its prepared scans and its registration.

All of it can be computed again, so an entry that is missing or damaged costs only time.
"""

import io
import zlib
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from zipfile import BadZipFile

import numpy as np

from GliomaLib import __version__
from GliomaLib.imaging.outputs import digest

Arrays = Mapping[str, np.ndarray]


@dataclass
class Store:
    """Packed arrays, by a digest of all that they depend on. The command keeps them in files, and Slicer in its scene.

    Attributes
    ----------
    entries : mapping of str to bytes, optional
        What earlier runs left, and what this one adds. Without it, nothing is kept.
    used : set of str
        The entries that this run asked for. The others can go.
    """

    entries: MutableMapping[str, bytes] | None = None
    used: set[str] = field(default_factory=set)

    def known(self, inputs: tuple[object, ...]) -> Arrays | None:
        self.used.add(key := digest(__version__, *inputs))
        if self.entries is None:
            return None
        try:
            return dict(np.load(io.BytesIO(zlib.decompress(self.entries[key]))))
        except (KeyError, ValueError, zlib.error, BadZipFile):
            return None

    def kept(self, inputs: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
        """What `compute` gives for these inputs. It is called only if that is not known."""
        if (arrays := self.known(inputs)) is not None:
            return arrays
        arrays, stream = compute(), io.BytesIO()
        if self.entries is not None:
            np.savez(stream, **arrays)  # type: ignore[arg-type]
            self.entries[digest(__version__, *inputs)] = zlib.compress(stream.getvalue(), level=1)
        return arrays
