"""How a result came about and what to beware of in it, as data that travels with the result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A warning about a result."""

    code: str  # Short and stable, for programs: "partial-brain"
    message: str  # One or two sentences for a clinician. It never identifies the patient.
