"""ConvNeXt Atto's weights from ImageNet (Ross Wightman's timm; Apache 2.0), as the deep U-Net's encoder."""

from collections.abc import Iterator, Mapping

import numpy as np

from weritas.arrays import Floats
from weritas.errors import WeritasError
from weritas.nn.architectures import CONVNEXT_STAGES, UNET_INPUTS, Encoder

REPOSITORY = "timm/convnext_atto.d2_in1k"
_REVISION = "435c0a8d02d5b872e90c8cde36887465982cb399"
CREDIT = (
    "Its deep network began as Ross Wightman's ConvNeXt Atto (timm; Apache License 2.0), which learned from "
    "ImageNet, and was changed by training."
)


def fetch_encoder() -> Encoder:
    """From Hugging Face, or from its cache once it has been there."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError as error:
        raise WeritasError(
            "The pretrained network needs two more packages: pip install huggingface_hub safetensors"
        ) from error
    try:
        return encoder_from(load_file(hf_hub_download(REPOSITORY, "model.safetensors", revision=_REVISION)))
    except OSError as error:
        raise WeritasError(f"{REPOSITORY} could not be fetched from Hugging Face: {error}") from error


def encoder_from(tensors: Mapping[str, Floats]) -> Encoder:
    """From timm's tensors, by their names."""
    return tuple(_layers(tensors))


def _layers(tensors: Mapping[str, Floats]) -> Iterator[tuple[Floats, Floats]]:
    def pair(name: str) -> tuple[Floats, Floats]:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def convolution(name: str, norm: str | None = None) -> tuple[Floats, Floats]:
        """A layer norm's gains and offsets go into the convolution that follows it."""
        kernel, bias = pair(name)
        kernel = kernel.transpose(2, 3, 1, 0)  # row, column, input, output
        if norm:
            gains, offsets = pair(norm)
            kernel, bias = kernel * gains[:, None], bias + (offsets @ kernel).sum(axis=(0, 1))
        return kernel.reshape(-1, len(bias)), bias

    colours, bias = pair("stem.0")
    stem = np.zeros((3, 4, 4, UNET_INPUTS, len(bias)), np.float32)
    stem[..., 0, :] = np.moveaxis(colours, 0, -1)
    yield stem.reshape(-1, len(bias)), bias
    gains, offsets = pair("stem.1")
    yield np.diag(gains), offsets
    for stage, (_, blocks) in enumerate(CONVNEXT_STAGES):
        if stage:
            yield convolution(f"stages.{stage}.downsample.1", f"stages.{stage}.downsample.0")
        for block in (f"stages.{stage}.blocks.{number}" for number in range(blocks)):
            yield convolution(f"{block}.conv_dw")
            yield convolution(f"{block}.mlp.fc1", f"{block}.norm")
            matrix, bias = convolution(f"{block}.mlp.fc2")
            yield matrix * tensors[f"{block}.gamma"], bias * tensors[f"{block}.gamma"]
