"""Structures within structures: a network that divides an outlined organ, and its training."""
