"""What a segment stands for, with its name, colour and terminology code."""

from enum import Enum
from typing import NamedTuple


class Code(NamedTuple):
    scheme: str
    value: str
    meaning: str


# The category is from DICOM's context group CID 7150, and the roles' codes are from CID 7159.
CATEGORY = Code("SCT", "49755003", "Morphologically Abnormal Structure")
BRAIN = Code("SCT", "12738006", "Brain")
_MASS = Code("SCT", "4147007", "Mass")
_ENHANCING_LESION = Code("NCIt", "C113842", "Enhancing Lesion")
# Slicer 5.12's copy of those lists is older, and a segment's terminology entry should be one that it has.
_IN_SLICER = {
    CATEGORY: Code("SCT", "49755003", "Morphologically Altered Structure"),
    _ENHANCING_LESION: Code("SCT", "86049000", "Neoplasm, Primary"),
}


class Role(Enum):
    WHOLE = ("Whole tumour", (241, 190, 50), Code("SCT", "108369006", "Neoplasm"))
    NECROSIS = ("Necrosis and non-enhancing core", (70, 130, 240), Code("SCT", "6574001", "Necrosis"))
    OEDEMA = ("Oedema", (90, 200, 110), Code("SCT", "79654002", "Edema"))
    ENHANCING = ("Enhancing tumour", (240, 70, 60), _ENHANCING_LESION)
    # Neither list has a code for a resection cavity. DICOM keeps schemes that start with 99 for local codes.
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

    @property
    def slicer_code(self) -> Code:
        return _IN_SLICER.get(self.code, self.code)

    def terminology(self) -> str:
        """Slicer's serialized terminology entry."""
        return "~".join(
            (
                "Segmentation category and type - DICOM master list",
                "^".join(_IN_SLICER[CATEGORY]),
                "^".join(self.slicer_code),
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
    by_code = (
        role
        for role in coded
        for code in (role.code, role.slicer_code)
        if f"~{code.scheme}^{code.value}^" in terminology
    )
    return names.get(name.strip().lower()) or next(by_code, None)
