"""Outlining one case in the scene, and saving it to the training set."""
