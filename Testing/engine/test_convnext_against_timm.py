"""The numpy encoder against timm's own ConvNeXt, with the ImageNet weights. Needs torch and timm."""

import numpy as np
import pytest
from scipy import ndimage
from weritas.nn.architectures import convnext_encoder
from weritas.nn.convnext import REPOSITORY, fetch_encoder
from weritas.nn.network import Network

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")


@pytest.mark.parametrize(("activation", "tolerance"), [("quick_gelu", 1e-5), ("gelu", 0.05)])
def test_the_encoder_gives_timms_features(activation, tolerance):
    """Ours has the sigmoid approximation of GELU, which timm calls quick_gelu; the weights learned GELU."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(4, 96, 128)), 1.5)
    slices = (noise / noise.std()).astype(np.float32)
    ours = Network(tuple(convnext_encoder()), *zip(*fetch_encoder(), strict=True))
    found = ours(np.stack([slices, np.ones_like(slices)], axis=-1))

    model = timm.create_model(f"hf_hub:{REPOSITORY}", pretrained=True, act_layer=activation).eval()
    padded = np.pad(slices, [(1, 1), (0, 0), (0, 0)])
    colours = torch.from_numpy(np.stack([padded[:-2], padded[1:-1], padded[2:]], axis=1))
    with torch.no_grad():
        expected = model.stages[:3](model.stem(colours)).permute(0, 2, 3, 1).numpy()
    difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    print(f"{activation}: relative difference {difference:.2g}")
    assert difference < tolerance
