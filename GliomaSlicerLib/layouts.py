"""Borrowing the layout of the views, and giving the user's own back."""

import slicer

FOUR_UP = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
WITH_PLOT = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpPlotView
WITH_TABLE = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpTableView
_usersOwn: dict[int, int] = {}  # By the layout that took its place


def own() -> int:
    """The user's, whether or not it is on show."""
    now: int = slicer.app.layoutManager().layout
    return _usersOwn.get(now, now)


def isBorrowedForTable() -> bool:
    manager = slicer.app.layoutManager()
    now = manager.layout if manager else None
    return now in _usersOwn and now == slicer.vtkSlicerTablesLogic.GetLayoutWithTable(now)


def borrow(layout: int) -> None:
    before = own()
    _usersOwn.clear()
    _usersOwn[layout] = before
    slicer.app.layoutManager().setLayout(layout)


def giveBack(fromSavedScene: int | None = None) -> None:
    """A scene that was saved in a borrowed layout does not say which the user had."""
    if manager := slicer.app.layoutManager():
        layout = FOUR_UP if manager.layout == fromSavedScene and manager.layout not in _usersOwn else own()
        _usersOwn.clear()
        if layout != manager.layout:
            manager.setLayout(layout)
