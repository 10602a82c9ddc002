"""Trains one of menpofit's shape models without a fold, and fits it there: CASES.npz MODEL FOLD.

menpofit has no detector. Each fit starts from the mean training shape, in mm from the image's centre.
"""

import json
import sys
import time

import numpy as np
from menpo.feature import igo, no_op
from menpo.image import Image
from menpo.shape import PointCloud
from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter, PatchAAM
from menpofit.clm import CLM, GradientDescentCLMFitter
from menpofit.sdm import RegularizedSDM

SCALES = {"diagonal": 100, "scales": (0.5, 1.0)}


def clm(images):
    model = CLM(images, group="truth", holistic_features=igo, **SCALES)
    return GradientDescentCLMFitter(model, n_shape=[3, 10])


def aam(kind):
    def train(images):
        model = kind(images, group="truth", holistic_features=igo, max_appearance_components=50, **SCALES)
        return LucasKanadeAAMFitter(model, n_shape=[3, 10], n_appearance=[20, 50])

    return train


def sdm(images):
    """It learns from perturbed copies of the start that it will be given."""
    return RegularizedSDM(
        images,
        group="truth",
        bounding_box_group_glob="start",
        alpha=100,
        holistic_features=igo,
        patch_features=no_op,
        patch_shape=(5, 5),
        n_perturbations=10,
        diagonal=100,
        scales=(0.25, 0.5, 1.0),
        n_iterations=2,
    )


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), (time.perf_counter() - wall, time.process_time() - cpu)


def main(file, model, fold):
    np.random.seed(0)
    cases = np.load(file)
    names, points, spacings = cases["names"], cases["points"], cases["spacings"][:, None]
    pixels = [cases[f"image {name}"].astype(float) for name in names]
    images = [Image(np.clip(image / np.percentile(image, 99), 0, 1)) for image in pixels]
    centres = np.array([image.centre() for image in images])[:, None]
    is_test = cases["folds"] == fold
    starts = ((points - centres) * spacings)[~is_test].mean(axis=0) / spacings + centres
    for index in np.flatnonzero(~is_test):
        images[index].landmarks["truth"] = PointCloud(points[index])
        images[index].landmarks["start"] = PointCloud(starts[index]).bounding_box()

    train = {"clm": clm, "patch-aam": aam(PatchAAM), "holistic-aam": aam(HolisticAAM), "sdm": sdm}[model]
    fitter, training = timed(lambda: train([images[index] for index in np.flatnonzero(~is_test)]))
    fitted, fitting = timed(
        lambda: {
            names[index]: fitter.fit_from_shape(images[index], PointCloud(starts[index])).final_shape.points
            for index in np.flatnonzero(is_test)
        }
    )
    np.savez("landmarks.npz", **fitted)
    print(json.dumps({"train": training, "fit": fitting}))


main(*sys.argv[1:])
