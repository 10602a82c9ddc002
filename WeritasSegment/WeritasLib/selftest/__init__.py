"""The self-test of Weritas Segment: journeys through the panel, on scans that it generates."""
