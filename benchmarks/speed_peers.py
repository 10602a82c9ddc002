"""Other tools beside ours: the same inputs, on the same cores. `make peers` installs them."""

import shutil
from itertools import product

import numpy as np
import SimpleITK
import speed_inputs as inputs
import weritas
from speed_features import segment_command
from speed_timing import HERE, OUT, Absent, Cost, against
from weritas.features.texture_windows import HARALICK, quantised
from weritas.formats.images import write_image
from weritas.geometry.overlap import dice
from weritas.geometry.view import View
from weritas.shapes.contours import contour_source, correspondence
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

MENPOFIT_MODELS = ("clm", "patch-aam", "holistic-aam", "sdm")
MENPOFIT_LANDMARKS = 32  # for each structure; its time grows steeply with more
OUR_STAGES = ("first", "finished")


def program(peer, name="python"):
    if not (OUT / "peers" / peer / "installed").exists():
        raise Absent(f"{peer} is not installed; `make peers` installs it")
    return OUT / "peers" / peer / "bin" / name


def taps(bench):
    for original, truth in inputs.native_prostates():
        # TAPS reads only NIfTI, so both tools get that.
        name, image = original.name.split(".")[0], bench.scratch / "scan.nii.gz"
        write_image(weritas.read_image(original), image)
        peer = bench.run(
            program("taps", "taps"), "segment", image, "taps.nii.gz", "--exact", "--device", "cpu"
        )
        (ours,) = bench.medians(segment_command(image, "prostate"))
        their_dice, our_dice = (
            inputs.dice_of(bench.scratch / f"{n}.nii.gz", truth) for n in ("taps", "mask")
        )
        bench.show(f"{name}: lavlab-taps", peer, f"Dice {their_dice:.3f}")
        faster = against(peer.wall / ours.wall, "times faster", least=30)
        smaller = against(ours.memory / peer.memory, "of its memory", most=0.25)
        bench.show(f"{name}: `weritas segment`", ours, f"Dice {our_dice:.3f}", faster, smaller)


def haralick(bench):
    """Maps of 5 x 5 windows and 8 grey levels, on one core."""
    voxels = weritas.read_image(inputs.scan("one slice")[0]).voxels[0]
    levels = quantised(voxels, np.percentile(voxels, [1, 99]), 8)
    np.save(bench.scratch / "levels.npy", levels)
    ours = bench.python("haralick", "levels.npy", cores=1)["maps"]
    bench.show("Weritas: 16 maps of 256 x 256, four directions", ours)
    maps = dict(zip(HARALICK, np.load(bench.scratch / "ours.npy"), strict=True))
    for peer in (_pyradiomics, _orfeo):
        try:
            peer(bench, ours, maps, levels)
        except Absent as reason:
            bench.show(f"absent: {reason}")


def _pyradiomics(bench, ours, maps, levels):
    script = HERE / "peers" / "pyradiomics_maps.py"
    peer = bench.timed_inside(program("pyradiomics"), script, "levels.npy", cores=1)["maps"]
    theirs = np.load(bench.scratch / "pyradiomics.npz")
    gap = max(np.abs(theirs[name][2:-2, 2:-2] - maps[name]).max() for name in ("energy", "inertia", "shade"))
    faster = against(peer.wall / ours.wall, "times our time", least=10)
    bench.show(
        "pyradiomics: the same 16", peer, faster, f"energy, inertia and shade differ by {gap:.0e} at most"
    )


def _orfeo(bench, ours, maps, levels):
    if not (tool := shutil.which("otbcli_HaralickTextureExtraction")):
        raise Absent("Orfeo Toolbox is not installed; `make peers` installs it")
    for name, image in (("whole", levels), ("corner", levels[:8, :8])):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(image), bench.scratch / f"{name}.tif")
    options = ["-parameters.min", 0, "-parameters.max", 7, "-parameters.nbbin", 8, "-progress", 0]
    commands = [
        [tool, "-in", f"{name}.tif", "-texture", kind, "-out", f"{name}-{kind}.hdr", *options]
        for name, kind in product(("whole", "corner"), ("simple", "advanced"))
    ]
    costs = bench.medians(*commands, cores=1)
    # The runs on the corner cost only the program's start, which our figure leaves out too.
    wall, cpu = np.array([1, 1, -1, -1]) @ [(cost.wall, cost.cpu) for cost in costs]
    inertia = np.fromfile(bench.scratch / "whole-simple", np.float32).reshape(8, *levels.shape)[4]
    agreement = np.corrcoef(inertia[2:-2, 2:-2].ravel(), maps["inertia"].ravel())[0, 1]
    bench.show(
        "Orfeo Toolbox: 18 maps, one direction",
        Cost(wall, cpu, costs[1].memory),
        against(wall / ours.wall, "times our time", least=2),
        f"its inertia correlates {agreement:.2f} with ours",
    )


def menpofit(bench):
    """Train on four folds and outline the fifth, on one core, with no start from the truth."""
    python = program("menpofit")
    for name in ("prostate_2d", "ventricles_2d"):
        folder = inputs.real(name)
        cases = {case: case.load() for case in weritas.read_dataset(folder)}
        owner = _export_for_menpofit(cases, bench.scratch / "cases.npz")
        folds = sorted({case.columns["fold"] for case in cases})[: bench.folds]
        totals = {}
        for method in (*MENPOFIT_MODELS, *OUR_STAGES):
            costs, scores = [], []
            for fold in folds:
                if method in MENPOFIT_MODELS:
                    script = HERE / "peers" / "menpofit_fold.py"
                    steps = bench.timed_inside(python, script, "cases.npz", method, fold, cores=1)
                else:
                    steps = bench.python("fold", folder, method, fold, cores=1)
                costs += steps.values()
                test = {case.name: example for case, example in cases.items() if case.columns["fold"] == fold}
                scores += _dices(test, bench.scratch, owner if method in MENPOFIT_MODELS else None)
            cost = Cost(sum(c.wall for c in costs), sum(c.cpu for c in costs), max(c.memory for c in costs))
            totals[method] = (np.mean(scores), cost.wall)
            notes = [
                f"Dice {np.mean(scores):.3f}",
                f"of which fitting {sum(c.wall for c in costs[1::2]):.1f} s",
            ]
            if method == "first":
                best = max(MENPOFIT_MODELS, key=totals.get)
                notes.append(against(totals[best][1] / cost.wall, f"times faster than {best}", least=2))
            if method == "finished":
                notes.append(against(cost.wall / len(folds), "s a fold", most=12))
            tool = "menpofit" if method in MENPOFIT_MODELS else "Weritas"
            bench.show(f"{name}, {len(folds)} of 5 folds: {tool} {method}", cost, *notes)


def _export_for_menpofit(cases, path):
    """Upright images, and our corresponding landmarks in their pixels. Gives each landmark's structure."""
    examples = list(cases.values())
    views = [View.of(example.scan.grid) for example in examples]
    contours = [
        correspondence(
            [contour_source(e, view, structure) for e, view in zip(examples, views, strict=True)],
            MENPOFIT_LANDMARKS,
        ).points
        for structure in range(len(examples[0].labels.structures))
    ]
    spacings = np.array([view.spacing for view in views])
    np.savez(
        path,
        names=[case.name for case in cases],
        folds=[case.columns["fold"] for case in cases],
        spacings=spacings,
        points=np.concatenate(contours, axis=1) / spacings[:, None],
        **{
            f"image {c.name}": v.upright(e.scan.voxels)
            for (c, e), v in zip(cases.items(), views, strict=True)
        },
    )
    return np.repeat(np.arange(len(contours)), [contour.shape[1] for contour in contours])


def _dices(test, folder, owner):
    """Of each structure of each case, from our masks or, given `owner`, from the peer's landmarks."""
    results, scores = np.load(folder / ("masks.npz" if owner is None else "landmarks.npz")), []
    for name, example in test.items():
        for index, truth in enumerate(example.labels.masks):
            if name not in results:
                scores.append(0.0)
            elif owner is None:
                scores.append(dice(results[name][index], truth))
            else:
                upright = View.of(example.scan.grid).upright(truth)
                shape = Shape.from_contours([results[name][owner == index]])
                scores.append(dice(fill(shape, upright.shape), upright))
    return scores
