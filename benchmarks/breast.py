"""How well a breast model does: `python benchmarks/breast.py [ROW...] --data FOLDER`.

Pictures for judging by eye go to `--out`. They show patients' scans, so they stay out of the project.
The rows are explained in docs/accuracy.md.
"""

import time
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pydicom
import weritas
from arguments import parser_with_data
from breast_anatomy import FIRST_GRADE, IN_BREAST, Tissue, blurred, exams, torso
from breast_painter import Pose, Signals, noisy, shaded, tissue_signal
from scipy import ndimage
from weritas.evaluation import train_in_stages
from weritas.geometry.grid import Grid, swap_ras_lps
from weritas.geometry.overlap import dice
from weritas.reporting.drawing import overlay, sheet, write

BEFORE = "breast/volume/Breast_MRI_153_pre.nii.gz"
AFTER = "breast_volumes/axial/Breast_MRI_153_post1.nii.gz"
UNSUPPRESSED = "breast_volumes/axial/Breast_MRI_153_t1_no_fat_suppression.nii.gz"
DRAWN = (
    "tissue, slice 94",
    "tissue, slice 104",
    "breasts, upper slice",
    "breasts, lower slice",
    "breasts, central slice",
)
OTHER_SCANS = {
    "silicone only": "breast_volumes/silicone_only.nii.gz",
    "chest CT": "formats/seg_nrrd/CTChest4.nrrd",
    "prostates": "prostate*/images/*.n*",
    "prostates in other planes": "formats/prostate_planes/*",
    "prostates, not T2": "not_prostate_t2/*.nii.gz",
    "brains": "ventricles/images/*",
}


def breasts(result):
    return result.mask > 0


def figure(result, key):
    return [
        sizes.numbers()[key]
        for sizes in result.measurements
        if key in sizes.numbers() and not sizes.structure.inside
    ]


def show(what, *values):
    print(f"| {what} | {'; '.join(values)} |", flush=True)


def rounded(values, digits=1):
    return ", ".join(f"{value:.{digits}f}" for value in values)


def picture(scan, result, name, plane=None, count=5):
    tiles = overlay(scan, result.labels, plane=plane, count=count, pixels=200)
    write(tiles, name + " (doubtful)" * any(flag.kind != "cut_off" for flag in result.flags), at=(5, 182))
    return tiles


def in_our_pixels(mask):
    """The nearest to a slice of the original that our copy of the scan can hold."""
    return np.kron(mask.reshape(len(mask) // 2, 2, -1, 2).mean(axis=(1, 3)), np.ones((2, 2))) >= 0.5


def drawn(data, model, out):
    """Against one person's outlines, on their own finer pixels."""
    scan = weritas.read_image(data / BEFORE)
    mask, seg = (
        weritas.segment(scan, model).mask,
        pydicom.dcmread(data / "formats/dicom_seg_breast_mr/seg.dcm"),
    )
    shared = seg.SharedFunctionalGroupsSequence[0]
    axes = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))[::-1].astype(float)
    steps = axes * np.array(shared.PixelMeasuresSequence[0].PixelSpacing, float)[:, None]
    for name, frame, truth in zip(
        DRAWN, seg.PerFrameFunctionalGroupsSequence, seg.pixel_array > 0, strict=True
    ):
        corner = np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float)
        places = swap_ras_lps(corner + np.moveaxis(np.indices(truth.shape), 0, -1) @ steps)
        values = ndimage.map_coordinates(
            mask, np.moveaxis(scan.grid.to_index(places), -1, 0), order=0, mode="nearest"
        )
        found = values > (2 if name.startswith("tissue") else 0)
        show(
            f"Patient 153, {name}",
            f"Dice {dice(found, truth):.3f}",
            f"{found.sum() / truth.sum():.2f} of the drawn area",
            f"at best {dice(in_our_pixels(truth), truth):.2f} in our pixels",
        )


def moved_back(mask, enhancement):
    """A mask of the phase after contrast, where its tissue lay before. The phases share one grid."""
    spacing = enhancement.before.grid.spacing
    shifts = [
        own.extended(20).on_lattice(np.zeros(3), spacing, mask.shape).values / step
        for own, step in zip(enhancement.shift, spacing, strict=True)
    ]
    places = np.indices(mask.shape, np.float32) + shifts
    return ndimage.map_coordinates(mask.astype(np.float32), places, order=1, mode="nearest") > 0.5


def contrasts(data, model, out):
    """One exam's scans against each other."""
    pairs = [(data / BEFORE, data / AFTER)]
    pairs += [
        (pre, Path(str(pre).replace("_pre", "_post1")))
        for pre in sorted(data.glob("breast_volumes/sagittal/*_pre.*"))
    ]
    pictures = []
    for pre, post in pairs:
        name, scans = pre.name.split("_pre")[0], [weritas.read_image(path) for path in (pre, post)]
        results = [weritas.segment(scans[0], model, post=scans[1]), weritas.segment(scans[1], model)]
        back = moved_back(breasts(results[1]), results[0].enhancement)
        before, after = (np.array(figure(result, "volume_ml")) for result in results)
        show(
            f"{name}, before and after contrast",
            f"Dice {dice(*map(breasts, results)):.3f}",
            f"{dice(breasts(results[0]), back):.3f} once aligned",
            f"{dice(breasts(results[1]), back):.3f} from the movement alone",
            f"{rounded(before, 0)} mL, and then {rounded(100 * (after / before - 1))}% more",
            f"density {rounded(figure(results[0], 'density_percent'))}%",
            f"enhancement {rounded(figure(results[0], 'bpe_percent'))}%",
            ", ".join(own.name for own in results[0].labels.structures if not own.inside),
            *results[0].notes,
            *(flag.text for flag in results[0].flags),
        )
        if pre == data / BEFORE:
            scans.append(weritas.read_image(data / UNSUPPRESSED))
            results.append(weritas.segment(scans[-1], model))
            volumes = np.array(figure(results[-1], "volume_ml"))
            show(
                f"{name}, against the scan without fat suppression",
                f"before contrast {rounded(100 * (before / volumes - 1))}% more",
                f"after it {rounded(100 * (after / volumes - 1))}%",
                f"density there {rounded(figure(results[-1], 'density_percent'))}%",
            )
        pictures += [picture(scan, result, name) for scan, result in zip(scans, results, strict=True)]
    sheet(pictures, columns=1).save(out / "breast-exams.png")


def unseen_exams(data):
    """Each one's name and contrast, and what `synthetic_exam` gives. Every fourth has no fat suppression."""
    for number, path in enumerate(exams(data, unseen=True)):
        contrast = "unsuppressed" if number % 4 == 3 else "suppressed"
        yield path.name[:8], contrast, *synthetic_exam(path, np.random.default_rng(number), contrast)


def synthetic_exam(path, random, contrast):
    """A scan before contrast, a moved one after it, the true breasts and tissue, and their enhancement."""
    body, pose = torso(path, random), Pose.drawn(random)
    spacing, front = np.array([1.8, 1.4, 1.4]), pose.tips(body)[:, 1].min() - 20
    posed = pose.of(body, np.array([-105, front, -175]), spacing, (118, int((110 - front) / 1.4), 250))
    signals, gain = Signals.drawn(random, enhanced=False), np.ones(IN_BREAST, np.float32)
    gain[[Tissue.HEART, Tissue.BLOOD, Tissue.VESSEL, Tissue.LIVER, Tissue.SKIN]] = 1.5, 3, 2, 1.3, 1.1
    gain[FIRST_GRADE:] = random.uniform(1.1, 1.7)
    seed, images = random.integers(2**32), []
    for own in (signals, replace(signals, water=signals.water * np.tile(gain, 2))):
        scanner = np.random.default_rng(seed)
        images.append(shaded(tissue_signal(posed, own, contrast, scanner), posed, 0, scanner))
    breast, gland = posed.breast() > 0.5, blurred(posed.mean(signals.gland), 0.4) > 0.5
    painted = 100 * (images[1][gland] / images[0][gland] - 1).mean()
    # The patient shifts by a few millimetres, and the soft tissue by one or two more.
    moved = [(random.normal(0, 1.5) + posed.noise(90, random)) / step for step in spacing]
    images[1] = ndimage.map_coordinates(
        images[1], np.indices(posed.shape, np.float32) + moved, mode="nearest"
    )
    grid = Grid.from_lps(posed.shape[::-1], (-175, front, -105), spacing[::-1], np.eye(3))
    scans = [
        weritas.Scan(noisy(image, posed, 0, np.random.default_rng(seed), random), grid) for image in images
    ]
    return *scans, breast, gland & breast, painted


def synthetic(data, model, out):
    """Anatomies that training never saw, by the same painter."""
    rows, pictures = [], []
    for name, contrast, before, after, breast, gland, painted in unseen_exams(data):
        try:
            result = weritas.segment(before, model, post=after)
        except weritas.OrganNotFound:
            rows.append((0, 0, np.inf, np.inf))
            continue
        tissue, density = result.mask > 2, 100 * gland.sum() / breast.sum()
        measured = result.enhancement and result.enhancement.percent(tissue)
        errors = (
            100 * tissue.sum() / breasts(result).sum() - density,
            np.inf if measured is None else measured - painted,
        )
        rows.append((dice(breasts(result), breast), dice(tissue, gland), *errors))
        show(
            f"{name}, fat {contrast}",
            f"Dice {rows[-1][0]:.3f}, tissue {rows[-1][1]:.2f}",
            f"density {density:.1f}% {errors[0]:+.1f}",
            f"enhancement {painted:.1f}% {errors[1]:+.1f}",
            *(flag.kind for flag in result.flags),
        )
        pictures.append(picture(before, result, name, "axial", 3))
    outlines, tissues, densities, enhancements = np.abs(rows).T
    show(f"{len(rows)} synthetic exams, breasts", f"Dice {outlines.mean():.3f}, least {outlines.min():.3f}")
    show("Their tissue", f"Dice {tissues.mean():.3f}, least {tissues.min():.3f}")
    for name, errors, most in (("density", densities, 2), ("enhancement", enhancements, 3)):
        show(
            f"Their {name}",
            f"off by {errors.mean():.1f} points, at most {errors.max():.1f}",
            f"{(errors <= most).sum()} within {most}",
        )
    sheet(pictures, columns=2).save(out / "breast-synthetic.png")


def taught(data, model, out):
    """Going on from one synthetic exam, whose reader leaves out the skin and all behind the sternum."""
    cases = []
    for _, _, scan, _, breast, *_ in islice(unseen_exams(data), 6):
        front = scan.grid.to_ras(np.outer(np.arange(scan.grid.shape[1]), [0, 1, 0]))[:, 1] > 0
        cases.append((scan, breast & front[:, None] & (blurred(breast, 2.0) > 0.85)))

    def scored(name, own):
        found = (weritas.segment(scan, own, structures=["breast"]) for scan, _ in cases[1:])
        scores = [dice(breasts(result), truth) for result, (_, truth) in zip(found, cases[1:], strict=True)]
        show(name, f"Dice {np.mean(scores):.3f} on {len(scores)} others, least {min(scores):.3f}")

    scored("The ready model, by that reader's rule", model)
    scan, whole = cases[0]
    filled = np.flatnonzero(whole.any(axis=(1, 2)))
    five = np.isin(np.arange(len(whole)), filled[np.linspace(3, len(filled) - 4, 5).astype(int)])
    for name, mask in (("a whole scan", whole), ("five slices", whole & five[:, None, None])):
        labels = weritas.Labels(mask[None], scan.grid, (weritas.Structure("breast", 1),))
        started = time.process_time()
        for own in train_in_stages([weritas.Case.of("first", weritas.Example(scan, labels))], earlier=model):
            scored(f"From {name}, after {time.process_time() - started:.0f} s more of one core", own)
            started = time.process_time()


def slabs(data, model, out):
    """Real sagittal slabs, whose side is unknown."""
    pictures, refused, doubtful, names = [], [], [], Counter()
    for path in sorted(data.glob("breast_volumes/slabs/*")):
        scan, name = weritas.read_image(path), path.name.split(".")[0]
        try:
            result = weritas.segment(scan, model)
        except weritas.OrganNotFound:
            refused.append(name)
            continue
        names.update(own.name for own in result.labels.structures if not own.inside)
        doubtful += [name] * any(flag.kind != "cut_off" for flag in result.flags)
        pictures.append(picture(scan, result, name, "sagittal", 3))
    show(
        "Slabs",
        f"{len(pictures)} accepted, as {dict(names)}",
        f"refused: {refused}",
        f"doubted, besides being cut: {doubtful}",
    )
    for first in range(0, len(pictures), 12):
        sheet(pictures[first : first + 12], columns=2).save(out / f"breast-slabs-{first // 12 + 1}.png")


def accepted(paths, model, **options):
    for path in paths:
        try:
            weritas.segment(path, model, **options)
            yield path.name
        except weritas.OrganNotFound:
            continue


def refusals(data, model, out):
    """What the breast model must refuse, and the breasts that the prostate's must."""
    for kind, pattern in OTHER_SCANS.items():
        paths = [path for path in sorted(data.glob(pattern)) if "_2d" not in str(path)]
        show(f"{len(paths)} {kind}", f"accepted: {list(accepted(paths, model, structures=['breast']))}")
    paths = [data / BEFORE, *sorted(data.glob("breast_volumes/*al/*"))]
    for name in ("prostate", "prostate-weritas"):
        show(
            f"{len(paths)} breast scans, by `{name}`",
            f"accepted: {list(accepted(paths, weritas.load_model(name)))}",
        )


ROWS = {row.__name__: row for row in (drawn, contrasts, synthetic, taught, slabs, refusals)}


def main():
    parser = parser_with_data(__doc__, ROWS)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--model", default="breast")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    print("| What | Result |\n|---|---|")
    for name in given.rows:
        ROWS[name](given.data, weritas.load_model(given.model), given.out)


if __name__ == "__main__":
    main()
