"""Every number that is reported: its key, heading, unit, rounding and codes. All outputs follow from these.

To add one, give it a row in `QUANTITIES`, and a value in `Measurements.figures` or `Measurements.values`.
"""

import math
from dataclasses import dataclass, replace

Coded = tuple[str, str, str]
"""A concept's value, coding scheme and meaning."""

_VOLUME = ("118565006", "SCT", "Volume")
PRIVATE_SCHEME = "99WERITAS"
# The image may be a signal, an ADC map or a CT, and often does not say.
_IMAGE_VALUE = ("image_value", PRIVATE_SCHEME, "Image value")
# UCUM's codes for the units that people read.
UCUM = {
    "": "1",
    "%": "%",
    "mL": "ml",
    "mm": "mm",
    "mm²": "mm2",
    "ng/mL": "ng/ml",
    "ng/mL per mL": "ng/ml/ml",
    "pixels": "{pixels}",
    "points": "%",
    "voxels": "{voxels}",
}


@dataclass(frozen=True)
class Quantity:
    """A kind of number.

    Attributes:
        unit: a key of `UCUM`.
        decimals: in tables and JSON. None keeps six significant digits, for values of any scale.
        shown: decimals for people. None shows four significant digits.
        concept, method, derivation: for DICOM SR. Without a concept, it gets a private code from its key.
    """

    heading: str
    unit: str
    decimals: int | None
    shown: int | None
    concept: Coded | None = None
    method: Coded | None = None
    derivation: Coded | None = None


def _statistic(heading: str, derivation: Coded) -> Quantity:
    return Quantity(heading, "", None, None, _IMAGE_VALUE, derivation=derivation)


QUANTITIES = {
    "volume_ml": Quantity(
        "Volume", "mL", 3, 1, _VOLUME, ("126030", "DCM", "Sum of segmented voxel method for volume")
    ),
    "area_mm2": Quantity("Area", "mm²", 3, 0, ("42798000", "SCT", "Area")),
    "area_px": Quantity("Area", "pixels", 3, 0),
    "volume_px": Quantity("Volume", "voxels", 3, 0),
    "transverse_mm": Quantity("Transverse diameter", "mm", 1, 1),
    "anteroposterior_mm": Quantity("Anteroposterior diameter", "mm", 1, 1),
    "craniocaudal_mm": Quantity("Craniocaudal diameter", "mm", 1, 1),
    "ellipsoid_volume_ml": Quantity(
        "Ellipsoid volume",
        "mL",
        3,
        1,
        ("121221", "DCM", "Volume of ellipsoid"),
        ("126029", "DCM", "LWH method for volume of ellipsoid"),
    ),
    "psa_ng_ml": Quantity("PSA", "ng/mL", None, None, ("2857-1", "LN", "Prostate Cancer Antigen")),
    "psa_density": Quantity(
        "PSA density", "ng/mL per mL", 4, 3, ("15325-4", "LN", "Prostate specific Antigen Density")
    ),
    "transition_zone_index": Quantity("Transition zone index", "", 4, 2),
    "transition_zone_psa_density": Quantity("Transition zone PSA density", "ng/mL per mL", 4, 3),
    "density_percent": Quantity("Density", "%", 2, 1, ("111046", "DCM", "Percent Fibroglandular Tissue")),
    "bpe_percent": Quantity("Background enhancement", "%", 2, 1),
    "volume_difference_percent": Quantity("Volume less the other side's", "%", 2, 1),
    "density_difference_points": Quantity("Density less the other side's", "points", 2, 1),
    "image_mean": _statistic("Image mean", ("373098007", "SCT", "Mean")),
    "image_median": _statistic("Image median", ("373099004", "SCT", "Median")),
    "image_sd": _statistic("Image standard deviation", ("386136009", "SCT", "Standard Deviation")),
    "image_iqr": _statistic(
        "Image interquartile range", ("130614", "DCM", "Interquartile Range of population")
    ),
    "image_coverage_percent": Quantity("Covered by the image", "%", 1, 1),
}


@dataclass(frozen=True)
class Value:
    """One number of one structure.

    Attributes:
        key: of `QUANTITIES`, and its name in tables and JSON.
        edited: whether it comes from a caliper that a person moved.
        factor: nine times in ten, the truth lies between the number over this and the number times this.
    """

    key: str
    number: float
    edited: bool = False
    factor: float | None = None

    @property
    def quantity(self) -> Quantity:
        return QUANTITIES[self.key]

    @property
    def rounded(self) -> float:
        """For a table."""
        decimals = self.quantity.decimals
        return float(f"{self.number:.6g}") if decimals is None else round(self.number, decimals)

    @property
    def range(self) -> "tuple[Value, ...]":
        """Its low and high end; empty if it has none."""
        factors = (1 / self.factor, self.factor) if self.factor else ()
        return tuple(replace(self, number=self.number * own, factor=None) for own in factors)

    @property
    def range_key(self) -> str:
        """Such as `volume_range_ml` or `psa_density_range`."""
        return f"{self.key}_range" if self.key.endswith("density") else self.key.replace("_", "_range_", 1)

    @property
    def text(self) -> str:
        """With its unit, for people."""
        unit = self.quantity.unit
        remark = " (the image states no pixel size)" if unit in ("pixels", "voxels") else ""
        return f"{self._digits} {unit}".rstrip() + remark + " (edited)" * self.edited

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Its heading and text, and then those of any range."""
        heading, ends = self.quantity.heading, " to ".join(end._digits for end in self.range)
        unit = "" if " per " in self.quantity.unit else f" {self.quantity.unit}"
        return [(heading, self.text)] + [(f"{heading} range (90%)", ends + unit)] * bool(ends)

    @property
    def _digits(self) -> str:
        number, shown = self.number, self.quantity.shown
        if shown is not None:
            return f"{number:.{shown + (self.key == 'volume_ml' and number < 10)}f}"
        shown = max(3 - math.floor(math.log10(abs(number) or 1)), 0)
        return f"{number:.{shown}f}".rstrip("0").rstrip(".") if shown else f"{number:.0f}"
