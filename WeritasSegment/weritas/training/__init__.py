"""From annotated scans to a model."""
