"""Finding the organ in a scan, or refusing the scan; and the training of both."""
