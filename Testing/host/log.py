"""Slicer's error log: what VTK and Python's logging report."""

import logging
from types import SimpleNamespace

import vtk


class ErrorLog(logging.Handler):
    """A row has a time, a thread, a level, an origin and a description."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self._rows = []
        logging.getLogger().addHandler(self)

        @vtk.calldata_type(vtk.VTK_STRING)
        def reported(_window, event, text):
            self._rows.append(("", "", event.removesuffix("Event"), "VTK", text))

        for event in ("ErrorEvent", "WarningEvent"):
            vtk.vtkOutputWindow.GetInstance().AddObserver(event, reported)

    def emit(self, record):
        self._rows.append(("", "", record.levelname.capitalize(), "Python", record.getMessage()))

    def logEntryCount(self):
        return len(self._rows)

    @property
    def sourceModel(self):
        return SimpleNamespace(
            index=lambda row, column: SimpleNamespace(data=lambda: self._rows[row][column])
        )

    def logEntryDescription(self, row):
        return self._rows[row][-1]
