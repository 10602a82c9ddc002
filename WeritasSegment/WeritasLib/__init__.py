"""The Slicer side of Weritas: nodes to arrays and back, the Segment logic and its panel.

The engine sees a volume in the volume's *own frame*: RAS before any parent transform. Whatever is made from
a volume is put under the same transform, so that it lies on the displayed anatomy, also under a warp.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

RECORD_ATTRIBUTE = "Weritas.Outline"
"""A segmentation node that Weritas has filled has this attribute."""

# Slicer searches module folders last, so another release of the engine, installed with pip, would win.
_bundled = PathFinder.find_spec("weritas", [str(Path(__file__).parents[1])])
if "weritas" not in sys.modules and _bundled and _bundled.loader:
    sys.modules["weritas"] = module_from_spec(_bundled)
    _bundled.loader.exec_module(sys.modules["weritas"])
