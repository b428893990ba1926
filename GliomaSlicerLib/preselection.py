"""Which of the loaded volumes is which contrast, by the rule that picks a folder's scans."""

from functools import lru_cache

from GliomaLib.core.contrasts import best_scans, contrast_in_name, describe_names
from GliomaLib.imaging.dicom import describe_file
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.volumes import dicomFileOf, loadedVolumes

_describeFile = lru_cache(maxsize=256)(describe_file)  # The panel asks again after each change to the scene.


def contrastOf(volume: Node) -> str | None:
    """By its DICOM tags, or else its name."""
    if (file := dicomFileOf(volume)) and (found := _describeFile(file)):
        return found[0].contrast
    return contrast_in_name(volume.GetName() or "")


def volumesByContrast() -> dict[str, Node]:
    """By their DICOM tags, or else their names. Nothing if two studies may be loaded, which must not be mixed."""
    volumes = {volume.GetID(): volume for volume in loadedVolumes()}
    described = describe_names({key: volume.GetName() or "" for key, volume in volumes.items()})
    studies = set()
    for key, volume in volumes.items():
        if (file := dicomFileOf(volume)) and (found := _describeFile(file)):
            described[key], study = found
            if described[key].contrast:
                studies.add(study)
    best = best_scans(described)
    if len(studies) > 1 or any(len(keys) > 1 for keys in best.values()):
        return {}
    return {contrast: volumes[keys[0]] for contrast, keys in best.items()}
