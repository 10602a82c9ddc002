"""What the whole engine speaks of: scans, structures, labels, cases and a model's card."""
