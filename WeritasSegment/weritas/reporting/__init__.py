"""Laying results out for people."""
