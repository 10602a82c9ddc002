"""A multilayer perceptron and two U-Nets (Ronneberger and others, 2015), with their initial weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from weritas.arrays import Floats
from weritas.nn.network import Layer, Network, weight_shapes

Architecture = dict[Layer, int]
"""Each layer in order, with its number of output channels."""
Encoder = tuple[tuple[Floats, Floats], ...]
"""The matrix and the bias of each layer of `convnext_encoder`."""

UNET_INPUTS = 2
CONVNEXT_STAGES = ((40, 2), (80, 2), (160, 6))  # channels and blocks
_CUBE = (3, 3, 3)
_linear = partial(Layer, relu=False)


def new_mlp(widths: Sequence[int], random: np.random.Generator) -> Network:
    """With the `widths` of its inputs, its hidden layers and its outputs."""
    hidden = [Layer(f"hidden{number}", "dense") for number in range(1, len(widths) - 1)]
    weights = [random.normal(0, rows**-0.5, (rows, columns)) for rows, columns in pairwise(widths)]
    weights[-1] *= 0.1
    return Network((*hidden, _linear("output", "dense")), tuple(weights), tuple(map(np.zeros, widths[1:])))


def new_unet(structures: int, encoder: Encoder | None, random: np.random.Generator) -> Network:
    """The small U-Net or, with an `encoder`, the deep one. At first it takes everything for background."""
    return initialised(deep_unet(structures) if encoder else small_unet(structures), encoder, random)


def new_slice_unet(structures: int, encoder: Encoder | None, random: np.random.Generator) -> Network:
    """As `new_unet`, but lighter and for any number of slices, since it never merges them."""
    return initialised((deep_slice_unet if encoder else small_slice_unet)(structures), encoder, random)


def initialised(layers: Architecture, encoder: Encoder | None, random: np.random.Generator) -> Network:
    shapes = weight_shapes(list(layers), UNET_INPUTS, list(layers.values()))
    weights: list[Floats] = [
        random.normal(0, ((0.3 if layer.skip else 1.5) / shape[0]) ** 0.5, shape)
        for layer, shape in zip(layers, shapes, strict=True)
    ]
    biases: list[Floats] = [np.zeros(outputs) for _, outputs in shapes]
    weights[-1] *= 0.1
    biases[-1] -= 2
    for number, (matrix, bias) in enumerate((encoder or ())[: sum(map(is_pretrained, layers))]):
        weights[number], biases[number] = matrix, bias
    return Network(tuple(layers), tuple(weights), tuple(biases))


def is_pretrained(layer: Layer) -> bool:
    """Whether a layer belongs to the encoder that starts from ImageNet's weights."""
    return layer.name.startswith("convnext.")


def small_unet(structures: int) -> Architecture:
    """Three levels with residual convolutions, and a logit for each structure."""
    return {
        Layer("down1", down=(1, 2, 2), kernel=(1, 3, 3)): 16,
        Layer("down2", down=(2, 2, 2)): 32,
        Layer("encoder2", kernel=_CUBE, skip="down2"): 32,
        Layer("down3", down=(2, 2, 2)): 48,
        Layer("bottom1", kernel=_CUBE, skip="down3"): 48,
        Layer("bottom2", kernel=_CUBE, skip="bottom1"): 48,
        Layer("up2", up=(2, 2, 2), skip="encoder2"): 32,
        Layer("decoder2", kernel=_CUBE, skip="up2"): 32,
        Layer("up1", up=(2, 2, 2), skip="down1"): 16,
        Layer("decoder1", kernel=(1, 3, 3), skip="up1"): 16,
        _linear("logits", up=(1, 2, 2)): structures,
    }


def small_slice_unet(structures: int) -> Architecture:
    """`small_unet` without changing the number of slices."""
    return {
        replace(layer, down=(1, *layer.down[1:]), up=(1, *layer.up[1:])): channels
        for layer, channels in small_unet(structures).items()
    }


def deep_slice_unet(structures: int) -> Architecture:
    """`deep_unet` without merging slices, and with half of the encoder's last stage."""
    dropped = ("convnext.2.3", "convnext.2.4", "convnext.2.5", "down", "bottom2", "up3")
    rejoined = {"bottom1": "bridge", "decoder3": "bottom1"}
    return {
        replace(layer, skip=rejoined.get(layer.name, layer.skip)): channels
        for layer, channels in deep_unet(structures).items()
        if not layer.name.startswith(dropped)
    }


def convnext_encoder() -> Architecture:
    """ConvNeXt Atto (Liu and others, 2022) to its third stage. A slice's neighbours serve as its colours."""
    layers = {_linear("convnext.stem", down=(1, 4, 4), kernel=(3, 1, 1)): CONVNEXT_STAGES[0][0]}
    for stage, (channels, blocks) in enumerate(CONVNEXT_STAGES):
        entry = _linear(f"convnext.{stage}.entry", before="layer_norm")
        layers[replace(entry, down=(1, 2, 2)) if stage else entry] = channels
        for block in (f"convnext.{stage}.{number}" for number in range(blocks)):
            layers |= {
                _linear(f"{block}.depthwise", "depthwise", (1, 7, 7)): channels,
                _linear(f"{block}.expand", before="layer_norm"): 4 * channels,
                _linear(f"{block}.project", before="gelu", skip=list(layers)[-1].name): channels,
            }
    return layers


def deep_unet(structures: int) -> Architecture:
    """The ConvNeXt encoder, a 3D decoder that joins its slices, and a logit for each structure."""
    return convnext_encoder() | {
        Layer("bridge", before="layer_norm"): 64,
        Layer("down", down=(2, 1, 1)): 64,
        Layer("bottom1", kernel=_CUBE, skip="down"): 64,
        Layer("bottom2", kernel=_CUBE, skip="bottom1"): 64,
        Layer("up3", up=(2, 1, 1), skip="bridge"): 64,
        Layer("decoder3", kernel=_CUBE, skip="up3"): 64,
        _linear("up2", up=(1, 2, 2)): 32,
        Layer("join2", before="layer_norm", source="convnext.1.1.project", skip="up2"): 32,
        Layer("decoder2", kernel=_CUBE, skip="join2"): 32,
        _linear("up1", up=(1, 2, 2)): 16,
        Layer("join1", before="layer_norm", source="convnext.0.1.project", skip="up1"): 16,
        Layer("decoder1", kernel=_CUBE, skip="join1"): 16,
        _linear("logits", up=(1, 4, 4)): structures,
    }
