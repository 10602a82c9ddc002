"""Applying the corrections of a user to an automatic outline. One stage for every method."""
