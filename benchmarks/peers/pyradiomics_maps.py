"""pyradiomics' voxel-based maps of our 16 Haralick features, from a file of grey levels."""

import json
import sys
import time

import numpy as np
import SimpleITK
from radiomics.glcm import RadiomicsGLCM

COMPARED = {"energy": "JointEnergy", "inertia": "Contrast", "shade": "ClusterShade"}
OTHERS = """JointEntropy Correlation Idm Imc1 Imc2 SumAverage ClusterTendency SumEntropy DifferenceAverage
DifferenceVariance DifferenceEntropy ClusterProminence SumSquares"""

levels = np.load(sys.argv[1])[None].astype(np.int16)
image, mask = SimpleITK.GetImageFromArray(levels + 1), SimpleITK.GetImageFromArray(np.ones_like(levels))
wall, cpu = time.perf_counter(), time.process_time()
# "no_weighting" pools the four directions in one matrix, as ours does.
features = RadiomicsGLCM(
    image, mask, voxelBased=True, kernelRadius=2, force2D=True, binWidth=1, weightingNorm="no_weighting"
)
for name in (*COMPARED.values(), *OTHERS.split()):
    features.enableFeatureByName(name)
maps = features.execute()
cost = time.perf_counter() - wall, time.process_time() - cpu
np.savez("pyradiomics.npz", **{ours: SimpleITK.GetArrayFromImage(maps[n])[0] for ours, n in COMPARED.items()})
print(json.dumps({"maps": cost}))
