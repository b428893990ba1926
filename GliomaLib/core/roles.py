"""What a segment stands for, with its name, colour and terminology code."""

from enum import Enum
from typing import NamedTuple


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


CATEGORY = Code("SCT", "49755003", "Morphologically Altered Structure")
BRAIN = Code("SCT", "12738006", "Brain")
_MASS = Code("SCT", "4147007", "Mass")


class Role(Enum):
    WHOLE = ("Whole tumour", (241, 190, 50), Code("SCT", "108369006", "Neoplasm"))
    NECROSIS = ("Necrosis and non-enhancing core", (70, 130, 240), Code("SCT", "6574001", "Necrosis"))
    OEDEMA = ("Oedema", (90, 200, 110), Code("SCT", "79654002", "Edema"))
    ENHANCING = ("Enhancing tumour", (240, 70, 60), Code("SCT", "86049000", "Neoplasm, Primary"))
    # Slicer's lists have no code for a resection cavity. DICOM keeps schemes that start with 99 for local codes.
    CAVITY = ("Resection cavity", (170, 110, 220), Code("99GLIOMA", "cavity", "Resection cavity"))
    GIVEN = ("Tumour given", (240, 70, 60), _MASS)
    ADDED = ("Predicted growth", (255, 170, 40), _MASS)
    KEPT = ("Tumour in both scans", (200, 200, 200), _MASS)
    GREW = ("Grew", (255, 110, 40), _MASS)
    SHRANK = ("Shrank", (60, 190, 255), _MASS)

    def __init__(self, title: str, colour: tuple[int, int, int], code: Code) -> None:
        self.title, self.colour, self.code = title, colour, code

    @property
    def key(self) -> str:
        return self.name.lower()

    def terminology(self) -> str:
        """Slicer's serialized terminology entry."""
        return "~".join(
            (
                "Segmentation category and type - DICOM master list",
                "^".join(CATEGORY),
                "^".join(self.code),
                "^^",
                "Anatomic codes - DICOM master list",
                "^".join(BRAIN),
                "^^",
            )
        )


CORE_ROLES = (Role.NECROSIS, Role.ENHANCING)
PART_ROLES = (Role.NECROSIS, Role.OEDEMA, Role.ENHANCING)
TUMOUR_ROLES = (Role.WHOLE, *PART_ROLES)


def precedence(role: Role | None) -> int:
    """Where segments overlap the higher wins: a part over the whole, and a cavity over all."""
    order = [None, Role.WHOLE, Role.OEDEMA, Role.NECROSIS, Role.ENHANCING]
    return order.index(role) if role in order else len(order) + (role is Role.CAVITY)


def role_of_segment(name: str, terminology: str) -> Role | None:
    """By one of our names, which is what the user sees, or else by the segment's code."""
    coded = (*TUMOUR_ROLES, Role.CAVITY)
    names = {role.key: role for role in (*PART_ROLES, Role.CAVITY)} | {role.title.lower(): role for role in Role}
    by_code = (role for role in coded if f"~{role.code.scheme}^{role.code.value}^" in terminology)
    return names.get(name.strip().lower()) or next(by_code, None)
