"""Voxel grids, patient coordinates, and the conversions between them."""
