"""A whole method in one folder, to prove that adding one takes no more: the mean shape in the found box."""
