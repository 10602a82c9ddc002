"""The `.weritas` file, and the ready models."""
