"""What is measured in an image: normalised intensities, textures and patches."""
