"""Which lesion is which, from visit to visit, through growth, splitting and merging."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from GliomaLib.measures.lesions import RIM, Lesion

TOUCHING_MM = 2.0  # What registration and the sampling of points leave between a lesion and its earlier self
_SHIFT_MM = 5.0  # How far the brain may have carried a lesion that no longer touches its earlier place
_INSIDE_MM = 3.0  # The median distance of an earlier lesion's points from a later lesion that has swallowed it
_POINTS_COMPARED = 1000


@dataclass(frozen=True, eq=False)
class Track:
    """One lesion over all visits.

    Attributes
    ----------
    number : int
        From 1, in the order of first appearance.
    on_flair : bool
        Whether it is a T2/FLAIR extent, and not an enhancing lesion.
    pieces : list
        For each visit: none if it is absent, several once it has split, and None where it cannot be assessed.
        Lesions that have merged share a piece.
    """

    number: int
    on_flair: bool
    pieces: list[list[Lesion] | None]

    @property
    def code(self) -> str:
        """By which a reader names it as a target."""
        return f"F{self.number}" if self.on_flair else str(self.number)

    def at(self, visit: int) -> list[Lesion]:
        return self.pieces[visit] or []

    def largest(self, visit: int) -> Lesion | None:
        return max(self.at(visit), key=lambda piece: (piece.measurable, piece.product), default=None)

    def measurable(self, visit: int) -> bool:
        return any(piece.measurable for piece in self.at(visit))

    def is_more_than_a_rim(self, visit: int) -> bool:
        """A rim is no new lesion: most cavities get one as they heal."""
        return any(piece.obstacle != RIM for piece in self.at(visit))

    def merged_with(self, other: "Track", visit: int) -> bool:
        return other is not self and any(mine is theirs for mine in self.at(visit) for theirs in other.at(visit))

    @property
    def first_seen(self) -> int:
        return next(visit for visit, pieces in enumerate(self.pieces) if pieces)


def pieces_at(tracks: Iterable[Track], visit: int) -> list[Lesion]:
    """The pieces of these lesions, a shared one once."""
    return list({id(piece): piece for track in tracks for piece in track.at(visit)}.values())


def track_lesions(visits: Sequence[Sequence[Lesion] | None], on_flair: bool) -> list[Track]:
    """Link the lesions of visits that lie in one space. A visit that is None is passed over."""
    tracks: list[Track] = []
    last: dict[Track, np.ndarray] = {}  # Where each was last seen
    alone: dict[Track, np.ndarray] = {}  # And where before it merged, by which it is known again if they part
    for visit, lesions in enumerate(visits):
        for lesion, owners in zip(lesions or (), _owners(lesions or (), last, alone), strict=True):
            if not owners:
                owners = [Track(len(tracks) + 1, on_flair, [None if each is None else [] for each in visits])]
                tracks += owners
            for track in owners:
                track.pieces[visit] = [*track.at(visit), lesion]
        for track in tracks:
            if track.at(visit):
                last[track] = np.vstack([piece.points for piece in track.at(visit)])
                if not any(track.merged_with(other, visit) for other in tracks):
                    alone[track] = last[track]
    return tracks


def _owners(
    lesions: Sequence[Lesion], last: dict[Track, np.ndarray], alone: dict[Track, np.ndarray]
) -> list[list[Track]]:
    """For each lesion the earlier ones that it continues: none if it is new, and several if they have merged."""
    owners: list[list[Track]] = [[] for _ in lesions]
    if not (lesions and last):
        return owners
    tracks, trees = list(last), [KDTree(lesion.points) for lesion in lesions]
    gaps = np.array(
        [[tree.query(last[track], distance_upper_bound=_SHIFT_MM)[0].min() for track in tracks] for tree in trees]
    )
    earlier = [KDTree(alone[track]) for track in tracks]
    swallowed = np.array([[_median_distance(before, tree) for before in earlier] for tree in trees])
    apart = np.minimum(swallowed, [[_median_distance(tree, before) for before in earlier] for tree in trees])

    def unclaimed(column: int) -> bool:
        return not any(tracks[column] in each for each in owners)

    for row in range(len(lesions)):
        touching = np.flatnonzero(gaps[row] <= TOUCHING_MM)
        if len(touching):
            owners[row].append(tracks[touching[apart[row, touching].argmin()]])
    for row, lesion in enumerate(lesions):
        nearest = int(apart[row].argmin())
        # A rim lines the cavity, however much wider than the tumour the surgeon made that.
        if not owners[row] and (lesion.obstacle == RIM or (unclaimed(nearest) and apart[row, nearest] <= _SHIFT_MM)):
            owners[row].append(tracks[nearest])
    for column in filter(unclaimed, range(len(tracks))):
        row = int(swallowed[:, column].argmin())
        if swallowed[row, column] <= _INSIDE_MM and gaps[row, column] <= TOUCHING_MM:
            owners[row].append(tracks[column])
    return owners


def _median_distance(source: KDTree, target: KDTree) -> float:
    points = source.data[:: 1 + source.n // _POINTS_COMPARED]
    return float(np.median(target.query(points)[0]))
