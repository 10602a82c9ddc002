"""Neural networks in numpy: layers, gradients, losses and the optimiser."""
