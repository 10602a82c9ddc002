"""The default method: a shape model moved by patch regressors and U-Nets."""
