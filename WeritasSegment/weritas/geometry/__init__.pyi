from weritas.geometry.boxes import bounding_box as bounding_box
from weritas.geometry.grid import Grid as Grid
from weritas.geometry.overlap import dice as dice
from weritas.geometry.raster import Raster as Raster
from weritas.geometry.view import Plane as Plane
from weritas.geometry.view import View as View
from weritas.geometry.view import acquired_plane as acquired_plane
