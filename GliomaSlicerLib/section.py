"""A part of a panel."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from GliomaSlicerLib.panel import Panel


class Section:
    """It has controls of its own. The panel calls these methods."""

    def __init__(self, panel: "Panel") -> None:
        self.panel = panel
        panel.sections.append(self)

    def controlNames(self) -> Mapping[str, str]:
        """Where this section has each setting that a `GliomaError` may name."""
        return {}

    def refresh(self) -> None:
        """Make the controls match the scene. It is called often, and must be quick."""

    def settled(self) -> None:
        """Sliders, brushes and the scene have come to rest."""

    def takeOverViews(self) -> bool:
        """Show the current result in this section's own way, if that is what the user is at. True if so."""
        return False

    def showNextScan(self) -> bool:
        """True if the views are this section's, and it has switched their scan."""
        return False

    def exit(self) -> None:
        """The user leaves the module, the scene closes, or Slicer quits."""

    def sceneClosing(self) -> None:
        """Stop what goes on, and let go of nodes and of all else that belongs to the scene."""
