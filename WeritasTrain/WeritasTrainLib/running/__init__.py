"""Training in a child process. Nothing here imports Slicer, so the child can import it too."""
