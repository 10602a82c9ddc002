"""An outline in the scene: how it was made, its corrections, edits and measurements. No widgets."""
