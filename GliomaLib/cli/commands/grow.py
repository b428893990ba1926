import argparse
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from GliomaLib.cli import options
from GliomaLib.cli.printing import print_table, progress_bar
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import check_output, whole_file

if TYPE_CHECKING:
    import SimpleITK as sitk

_ROLES = {"tumour": Role.GIVEN, "oedema": Role.OEDEMA, "cavity": Role.CAVITY}
_TISSUES = ("gm", "wm", "csf")


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "grow", "Predict where a tumour grows (not when).", run)
    parser.add_argument("--tumour", type=Path, required=True, metavar="F", help="a label map")
    options.add_labels(parser, _ROLES)
    for name, example in zip(_TISSUES, ("c1 or FSL's pve_1", "c2 or FSL's pve_2", "c3 or FSL's pve_0"), strict=True):
        parser.add_argument(f"--{name}", type=Path, metavar="F", help=f"a probability map, such as SPM's {example}")
    parser.add_argument("--tissues", type=Path, metavar="F", help="all tissues in one 4D file or one label map")
    parser.add_argument(
        "--tissue-order",
        type=options.list_of(str),
        default=(),
        metavar="gm,wm,csf",
        help="its first volumes, or labels 1 to 3",
    )
    options.add_scans(parser, positional=False)
    parser.add_argument("--age", type=float, metavar="N", help="in years, for a CDM that uses it")
    parser.add_argument("--method", choices=("cdm", "ug", "gw", "margin", "front"), default="cdm", help="default: cdm")
    parser.add_argument("--model", type=Path, metavar="F", help="a CDM from `glioma train growth`")
    parser.add_argument("--stop-at-tau", action="store_true", help="stop where CDM stalls, as the paper does")
    size = parser.add_mutually_exclusive_group(required=True)
    size.add_argument("--voxels", type=int, metavar="N", help="how many voxels of the tumour's grid to add")
    size.add_argument("--ml", type=float, metavar="X", help="how many millilitres to add")
    options.add_out(parser, "F", "the label map: 1 is the tumour given, 2 is added")
    parser.add_argument("--animation", type=Path, metavar="F.gif", help="also write the growth as an animated picture")
    parser.add_argument("--comparison", type=Path, metavar="F.png", help="also compare all models at this size")


def _tissue_volumes(arguments: argparse.Namespace) -> "tuple[list[sitk.Image], tuple[str, ...]]":
    from GliomaLib.imaging.volumes import read_volume, read_volumes

    paths = {name: getattr(arguments, name) for name in _TISSUES if getattr(arguments, name)}
    if paths and (arguments.tissues or len(paths) < len(_TISSUES)):
        raise GliomaError(
            "The tissue maps are incomplete or given twice. Give all of --gm, --wm and --csf, or --tissues."
        )
    if arguments.tissues:
        return read_volumes(arguments.tissues, "The tissue file"), arguments.tissue_order
    return [read_volume(path, f"The {name.upper()} map") for name, path in paths.items()], _TISSUES


def run(arguments: argparse.Namespace) -> None:
    from GliomaLib.growth.cdm.model import CdmModel
    from GliomaLib.growth.growing import grow
    from GliomaLib.growth.models import TITLES, load_growth_model
    from GliomaLib.imaging.label_files import OUTPUT_SUFFIXES, check_replaceable, read_labels, write_labels
    from GliomaLib.reporting.growth_pictures import save_animation
    from GliomaLib.workflows.growing import GrowthInputs, compare_on_patient, growth_notes, prepare_patient

    paths = options.scan_paths(arguments)
    for path, suffixes in (
        (arguments.out, OUTPUT_SUFFIXES),
        (arguments.animation, (".gif",)),
        (arguments.comparison, (".png",)),
    ):
        if path:
            check_output(path, options.input_paths(arguments, paths.values()), suffixes)
    check_replaceable(arguments.out)
    if arguments.ml is not None and not 0 <= arguments.ml < math.inf:
        raise GliomaError(f"The size is {arguments.ml} mL. Give 0 or more.")
    model = load_growth_model(arguments.method, arguments.model)
    if isinstance(model, CdmModel):
        model = replace(model, stop_at_stall=arguments.stop_at_tau)

    labels = read_labels(arguments.tumour, options.label_names(arguments, _ROLES), sole=Role.GIVEN)
    absent = sorted(set(arguments.tumour_labels or ()) - set(labels.values))
    if absent and labels.unnamed_values:
        raise GliomaError(
            f"{arguments.tumour} has no value {absent[0]}, but has {labels.unnamed_values[0]}, which is not named."
            " Check --tumour-labels."
        )
    voxel_ml = labels.grid.voxel_ml
    voxels = round(arguments.ml / voxel_ml) if arguments.voxels is None else arguments.voxels
    scans, brain_mask = options.load_scans(arguments, paths)
    inputs = GrowthInputs(
        labels, scans, *_tissue_volumes(arguments), arguments.age, brain_mask, not arguments.skip_checks
    )
    with progress_bar(long=False) as progress:
        patient = prepare_patient(inputs, progress)
        growth = grow(patient, model, voxels, exact=not (arguments.stop_at_tau and isinstance(model, CdmModel)))
    write_labels(growth.labels(), arguments.out)

    percent = 100 * growth.count / patient.tumour_voxels
    print(
        *growth_notes(inputs),
        f"{TITLES[model.name]} added {growth.count:,} voxels ({growth.count * voxel_ml:.1f} mL, +{percent:.0f}%).",
        sep="\n",
    )
    if labels.unnamed_values:
        print(
            f"Taken for normal brain, as nothing names them: labels {', '.join(map(str, labels.unnamed_values[:8]))}."
        )
    if growth.stalled_at is not None:
        stall = f"{growth.stalled_at:,} voxels ({growth.stalled_at * voxel_ml:.1f} mL)"
        print(f"After {stall} CDM went below τ: any further voxels are its best guesses.")
    if arguments.animation:
        save_animation(patient, growth, arguments.animation)
    if arguments.comparison:
        rows, picture = compare_on_patient(patient, voxels, arguments.model)
        with whole_file(arguments.comparison) as draft:
            draft.write_bytes(picture)
        print_table(rows)
