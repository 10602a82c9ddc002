"""The Slicer side of Weritas: nodes to arrays and back, the Segment logic and its panel.

The engine sees a volume in the volume's *own frame*: RAS before any parent transform. Whatever is made from
a volume is put under the same transform, so that it lies on the displayed anatomy, also under a warp.
"""

import sys
from pathlib import Path

RECORD_ATTRIBUTE = "Weritas.Outline"
"""A segmentation node that Weritas has filled has this attribute."""

# Slicer searches module folders last, so another release of the engine, installed with pip, would win.
sys.path.insert(0, str(Path(__file__).parents[1]))
