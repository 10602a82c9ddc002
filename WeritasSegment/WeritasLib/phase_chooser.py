"""A row of a form that picks the phase of a dynamic series."""

import qt
from slicer.i18n import tr as _

from WeritasLib.volumes import Volume, phase_count, show_phase, shown_phase
from WeritasLib.widgets import offer


class PhaseChooser:
    """Choosing a phase displays it, so the phase in use is always the one on display."""

    def __init__(self, form: qt.QFormLayout) -> None:
        self._volume: Volume | None = None
        self._label = qt.QLabel(_("Phase:"))
        self.box = qt.QComboBox()
        self.box.setToolTip(_("Which phase of the dynamic series to use. The first is phase 0."))
        self.box.connect("currentIndexChanged(int)", self._chosen)
        form.addRow(self._label, self.box)
        self.refresh(None)

    def refresh(self, volume: Volume | None, learned: int | None = None) -> None:
        """List the phases, marking the one that a model `learned` from. A single phase hides the row."""
        self._volume = volume
        count = phase_count(volume) if volume else 1
        self._label.setVisible(count > 1)
        self.box.setVisible(count > 1)
        marked = _("{phase} (the model learned from this)")
        titles = {str(n): marked.format(phase=n) if n == learned else str(n) for n in range(count)}
        offer(self.box, titles, str(shown_phase(volume) if count > 1 else 0))

    def _chosen(self, phase: int) -> None:
        if self._volume is not None and phase >= 0:
            show_phase(self._volume, phase)
