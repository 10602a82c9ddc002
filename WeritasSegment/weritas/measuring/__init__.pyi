from weritas.measuring.diameters import Diameter as Diameter
from weritas.measuring.enhancement import Enhancement as Enhancement
from weritas.measuring.measurements import Measurements as Measurements
from weritas.measuring.measurements import checked_psa as checked_psa
from weritas.measuring.measurements import measure as measure
from weritas.measuring.quantities import Value as Value
