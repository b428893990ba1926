"""Slices with outlines, drawn with Pillow, in radiological orientation."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from GliomaLib.core.filters import bounding_box
from GliomaLib.core.grids import Grid
from GliomaLib.imaging.outputs import Output
from GliomaLib.measures.diameters import Line

Colour = tuple[int, int, int]
PIXEL_MM = 0.5
_TEXT_HEIGHT = 26
# The patient axes along a picture's columns and rows, and the side at its left edge.
_VIEWS = {
    "axial": ((1, 0, 0), (0, 1, 0), "R"),
    "coronal": ((1, 0, 0), (0, 0, -1), "R"),
    "sagittal": ((0, 1, 0), (0, 0, -1), "A"),
}
VIEWS = tuple(_VIEWS)


@dataclass(frozen=True)
class Layer:
    mask: sitk.Image
    colour: Colour
    title: str
    fill: float = 0.0


class Viewer:
    """Draws slices of one background. Without one, it shows the region of `around` on black."""

    def __init__(self, background: sitk.Image | None, around: sitk.Image | None = None) -> None:
        self.background = background
        shown = background if background is not None else around
        array = sitk.GetArrayViewFromImage(shown)
        self._brightest = float(np.percentile(array[array != 0], 99.7)) if array.any() else 1.0
        self._darkest = min(float(np.percentile(array[array != 0], 0.5)), 0.0) if array.any() else 0.0
        corners = Grid.of(shown).crop(bounding_box(array != 0)).corners()
        self._centre = corners.mean(axis=0)
        self._side = int((np.ptp(corners, axis=0).max() + (8 if background is not None else 60)) / PIXEL_MM)

    def slice(
        self, view: str, through: np.ndarray, layers: Sequence[Layer], title: str = "", lines: Sequence[Line] = ()
    ) -> Image.Image:
        across, down, letter = _VIEWS[view]
        normal = np.cross(across, down)
        axes = np.transpose([across, down, normal]) * PIXEL_MM
        middle = self._centre + normal * (normal @ (through - self._centre))
        plane = Grid((self._side, self._side, 1), middle - (axes[:, 0] + axes[:, 1]) * self._side / 2, axes)

        pixels = np.zeros((self._side, self._side, 3))
        if self.background is not None:
            values = plane.sample(self.background)[0]
            pixels += (
                np.clip((values - self._darkest) / (self._brightest - self._darkest), 0, 1) * 255 * (values != 0)
            )[..., None]
        for layer in layers:
            inside = plane.sample(layer.mask)[0] >= 0.5
            pixels[inside] += layer.fill * (layer.colour - pixels[inside])
            pixels[inside & ~ndimage.binary_erosion(inside, iterations=1 if layer.fill else 2)] = layer.colour
        picture = Image.fromarray(pixels.astype(np.uint8))
        draw = ImageDraw.Draw(picture)
        for line in lines:
            draw.line(
                [tuple(end) for end in plane.indices(np.array([line.start, line.end]))[:, :0:-1].tolist()], "yellow", 2
            )
        _write(draw, (4, self._side / 2), letter, "lm")
        draw.line((6, self._side - 8, 6 + 20 / PIXEL_MM, self._side - 8), "white", 2)
        _write(draw, (6, self._side - 12), "2 cm", "ls")
        _write(draw, (4, 4), title, "la")
        return picture


def _write(draw: ImageDraw.ImageDraw, where: tuple[float, float], text: str, anchor: str) -> None:
    draw.text(where, text, "white", ImageFont.load_default(16), anchor)


def busiest_point(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """The middle of the mask in the slice that holds the most of it, along the axis nearest to axial."""
    if not mask.any():
        return grid.centre()
    voxels = np.argwhere(mask)
    slices = voxels[:, 2 - int(np.abs(grid.direction[2]).argmax())]
    voxels = voxels[slices == np.bincount(slices).argmax()]
    return grid.points(voxels[np.abs(voxels - np.median(voxels, axis=0)).sum(axis=1).argmin()])


def tiled(pictures: Sequence[Image.Image], columns: int) -> Image.Image:
    width, height = (max(picture.size[axis] for picture in pictures) for axis in (0, 1))
    sheet = Image.new("RGB", (columns * width, -(-len(pictures) // columns) * height))
    for index, picture in enumerate(pictures):
        sheet.paste(picture, (index % columns * width, index // columns * height))
    return sheet


def captioned(picture: Image.Image, text: str = "", legend: Sequence[Layer] = ()) -> Image.Image:
    sheet = Image.new("RGB", (picture.width, picture.height + _TEXT_HEIGHT))
    sheet.paste(picture)
    draw, left, middle = ImageDraw.Draw(sheet), 6.0, picture.height + _TEXT_HEIGHT / 2
    for layer in legend:
        draw.rectangle((left, middle - 6, left + 12, middle + 6), layer.colour)
        _write(draw, (left + 18, middle), layer.title, "lm")
        left += 36 + ImageFont.load_default(16).getlength(layer.title)
    words, font = text.split(), ImageFont.load_default(16)
    fitting = max(1, sum(left + font.getlength(" ".join(words[: n + 1])) < sheet.width for n in range(len(words))))
    _write(draw, (left, middle), " ".join(words[:fitting]), "lm")
    return captioned(sheet, " ".join(words[fitting:])) if words[fitting:] else sheet


def png_bytes(picture: Image.Image) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, "PNG")
    return stream.getvalue()


def save_picture(picture: Image.Image, output: Output) -> None:
    with output.draft() as draft:
        picture.save(draft)
