"""Each kind of faulty case is named, and sound ones are not."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from weritas import Case, Example, Labels, Scan, Structure, WeritasError, read_dataset
from weritas.cli.check import run
from weritas.core.cases import Outline
from weritas.geometry.overlap import dice
from weritas.geometry.view import View
from weritas.phantoms import phantom, phantom_cases, phantom_grid
from weritas.shapes.contours import contour_source, correspondence
from weritas.shapes.outlines import labels_from_outlines
from weritas.training.checks import run_checks
from weritas.training.findings import require_trainable, sentences


def check_cases(cases):
    return list(run_checks(cases).findings)


def with_masks(case, change):
    example = case.load()
    labels = replace(example.labels, masks=change(example.labels.masks.copy()))
    return Case.of(case.name, replace(example, labels=labels))


def painted(index, value):
    def change(masks):
        masks[index] = value
        return masks

    return change


def holed(masks):
    masks[(*np.argwhere(masks).mean(axis=0).astype(int),)] = False
    return masks


def found(cases, name, words):
    """Whether the one finding with these words stops training. No other case may be named."""
    findings = check_cases(cases)
    assert {finding.case for finding in findings} == {name}
    (finding,) = [finding for finding in findings if words in finding.text]
    return finding.stops


@pytest.fixture(scope="module")
def with_landmarks(slice_cases):
    examples = [case.load() for case in slice_cases]
    view = View.of(examples[0].scan.grid)
    contours = correspondence([contour_source(example, view, 0) for example in examples], 16).points

    def cases(change):
        made = []
        for number, (case, example) in enumerate(zip(slice_cases, examples, strict=True)):
            points = view.to_ras(contours[number])
            outlines = (Outline("gland", change(points) if number == 0 else points),)
            labels = labels_from_outlines(outlines, view.grid, example.labels.structures)
            made.append(Case.of(case.name, replace(example, labels=labels, outlines=outlines)))
        return made

    return cases


def test_sound_cases_have_no_findings(slice_cases, pair_slice_cases, volume_cases, with_landmarks):
    for cases in (slice_cases, pair_slice_cases, volume_cases, with_landmarks(lambda points: points)):
        assert check_cases(cases) == []


@pytest.mark.parametrize(
    ("change", "words", "stops"),
    [
        (np.zeros_like, "empty", True),
        (painted(np.s_[0, 0, 2, 2], True), "specks", False),
        (painted(np.s_[0, 0, :14, :14], True), "pieces", False),
        (holed, "holes", False),
        (lambda masks: ndimage.minimum_filter(masks, (1, 1, 17, 17)), "far smaller", False),
        (lambda masks: np.roll(masks, 25, axis=3), "shifted", False),
    ],
)
def test_a_faulty_mask(slice_cases, change, words, stops):
    assert found([with_masks(slice_cases[0], change), *slice_cases[1:]], "phantom00", words) is stops


def test_a_slice_not_drawn_is_never_taken_as_empty(volume_cases):
    checked = run_checks([with_masks(volume_cases[0], painted(np.s_[:, ::2], False)), *volume_cases[1:]])
    assert checked.findings == ()
    assert dice(checked[0].load().labels.masks, volume_cases[0].load().labels.masks) > 0.96
    one = with_masks(volume_cases[0], painted(np.s_[:, np.arange(18) != 9], False))
    assert found([one, *volume_cases[1:]], "phantom00", "one slice only")


@pytest.mark.parametrize(
    ("change", "words", "stops"),
    [
        (lambda points: points[::-1], "reversed", False),
        (lambda points: np.roll(points, 6, axis=0), "start at another place", False),
        (lambda points: points[1:], "differ in number", False),
        (lambda points: points + np.array([300, 0, 0]), "off the image", True),
        (lambda points: points[np.arange(16) * 5 % 16], "not in order", True),
    ],
)
def test_faulty_landmarks(with_landmarks, change, words, stops):
    assert found(with_landmarks(change), "phantom00", words) is stops


def without_ends(low, high):
    """Takes that many thirds off each end of a mask."""

    def change(masks):
        slices = np.flatnonzero(masks[0].any(axis=(1, 2)))
        third = len(slices) // 3
        masks[0, : slices[low * third]] = masks[0, slices[-1 - high * third] + 1 :] = False
        return masks

    return change


@pytest.mark.parametrize("ends", [(1, 1), (1, 0), (0, 1)])
def test_a_gland_that_goes_on_beyond_its_mask_stops_training(volume_cases, ends):
    cut = [with_masks(case, without_ends(*ends)) for case in volume_cases]
    assert found([cut[0], *volume_cases[1:]], "phantom00", "goes on beyond")
    assert {f.case for f in check_cases(cut) if f.stops} == {case.name for case in cut}
    assert not any(f.stops for f in check_cases([replace(c, columns={"flat_ends": "yes"}) for c in cut]))


def test_one_side_of_a_pair_or_cubic_voxels_hide_no_short_mask():
    pair = with_masks(phantom_cases(1, pair=True)[0], without_ends(1, 1))
    cubic = Case.of("cubic", phantom(0, phantom_grid((48, 48, 48), (1.5, 1.5, 1.5))))
    coronal = with_masks(cubic, lambda masks: without_ends(1, 1)(masks.swapaxes(1, 2)).swapaxes(1, 2))
    findings = run_checks([pair, coronal], for_training=False).findings
    assert [f.case for f in findings if f.stops and "goes on beyond" in f.text] == ["phantom00", "cubic"]


@pytest.mark.parametrize(("axis", "plane"), [(2, "coronal"), (3, "sagittal")])
def test_a_short_mask_that_was_drawn_across_thick_slices_is_named(volume_cases, axis, plane):
    def shortened(masks):
        return without_ends(0, 1)(masks.swapaxes(1, axis)).swapaxes(1, axis)

    case = with_masks(volume_cases[0], shortened)
    last = np.nonzero(case.load().labels.masks)[axis].max()
    (finding,) = run_checks([case]).findings
    assert not finding.stops and f"may stop short at {plane} slice {last}:" in finding.text


def stack_of_discs(sizes, spacing, drawn):
    """A bright organ with these shares of its largest area on its slices, and the mask of the first few."""
    radii = 20 * np.sqrt(np.pad(sizes, 2))
    organ = np.hypot(*(np.indices((60, 60)) - 29.5)) < radii[:, None, None]
    grid, mask = phantom_grid(organ.shape, spacing), organ.copy()
    mask[2 + drawn :] = False
    example = Example(Scan(organ.astype(np.float32), grid), Labels(mask[None], grid, (Structure("a", 1),)))
    return run_checks([Case.of("discs", example)]).findings


def test_a_short_mask_that_ends_on_a_gentle_taper_stops_training():
    sizes = [0.15, 0.5, 0.8, 1, 1, 0.95, 0.85, 0.75, 0.68, 0.62, 0.55, 0.45, 0.3, 0.1]
    (finding,) = stack_of_discs(sizes, (3.3, 1, 1), drawn=10)
    assert finding.stops and "goes on beyond" in finding.text
    assert stack_of_discs(sizes, (3.3, 1, 1), drawn=13) == ()


def test_on_thin_slices_a_tail_that_is_cut_off_is_named_unless_they_were_thick_ones():
    sizes = np.interp(np.arange(70), (0, 6, 15, 30, 64, 69), (0.05, 0.8, 1, 0.6, 0.45, 0.05))
    sizes[30:64:2] -= 0.04
    (finding,) = stack_of_discs(sizes, (1, 1, 1), drawn=60)
    assert not finding.stops and "may stop short" in finding.text
    assert stack_of_discs(sizes, (1, 1, 1), drawn=69) == ()
    assert stack_of_discs(sizes[::3].repeat(3), (1, 1, 1), drawn=60) == ()


@pytest.mark.parametrize("kept", [np.s_[9:], np.s_[:10], np.s_[7:11]])
def test_a_scan_may_cut_its_organ(volume_cases, kept):
    cases = []
    for case in volume_cases:
        example = case.load()
        voxels, masks = example.scan.voxels[kept], example.labels.masks[:, kept]
        grid = replace(example.scan.grid, shape=voxels.shape)
        cases.append(
            Case.of(case.name, Example(Scan(voxels, grid), Labels(masks, grid, example.labels.structures)))
        )
    assert not any(finding.stops for finding in check_cases(cases))


def test_a_few_unlike_slices_far_apart_are_no_volume(volume_cases):
    def three_slices(masks):
        masks[:] = False
        masks[0, 2, 2:30, 2:30] = masks[0, 9, 30:, 30:] = masks[0, 16, 2:30, 30:] = True
        return masks

    assert found(
        [with_masks(volume_cases[0], three_slices), *volume_cases[1:4]], "phantom00", "do not line up"
    )


def test_slices_that_nobody_annotated_are_not_background(volume_cases):
    example = volume_cases[0].load()
    labels = replace(example.labels, annotated_slices={"gland": tuple((0, k) for k in range(9))})
    cases = [Case.of("part", replace(example, labels=labels)), *volume_cases[1:]]
    assert run_checks(cases)[0].load().labels.masks[0, 9:12].any(axis=(1, 2)).all()


def test_left_and_right_swapped(pair_slice_cases):
    cases = [with_masks(pair_slice_cases[0], lambda masks: masks[::-1]), *pair_slice_cases[1:]]
    assert found(cases, "phantom00", "swapped")
    numbered = []
    for case in cases:
        labels = replace(case.load().labels, structures=(Structure("1", 1), Structure("2", 2)))
        numbered.append(Case.of(case.name, replace(case.load(), labels=labels)))
    assert not found(numbered, "phantom00", "swapped")


def test_a_duplicate_is_named_and_shares_its_patient(slice_cases):
    example = slice_cases[3].load()
    rescaled = replace(example, scan=replace(example.scan, voxels=example.scan.voxels * 2.0 - 64))
    cases = [*slice_cases, Case.of("copy", rescaled, "P"), Case.of("more", slice_cases[0].load(), "P")]
    findings = check_cases(cases)
    assert [(f.case, f.same_as, f.stops) for f in findings] == [
        ("copy", "phantom03", False),
        ("more", "phantom00", False),
    ]
    patients = [case.patient for case in run_checks(cases)]
    assert patients[0] == patients[3] == patients[10] == patients[11]
    assert len(set(patients)) == 9


def test_a_volume_among_slices_and_too_few_cases(slice_cases, volume_cases):
    assert found([*slice_cases[1:4], volume_cases[0]], "phantom00", "a volume")
    with pytest.raises(WeritasError, match="no case to learn from"):
        require_trainable(check_cases([]))
    assert not check_cases(slice_cases[:1])


def test_cases_with_one_fault_share_a_line(slice_cases):
    cases = [*(with_masks(case, np.zeros_like) for case in slice_cases[:2]), *slice_cases[2:]]
    assert sentences(check_cases(cases)) == ["Cases phantom00, phantom01: The mask is empty."]


def test_the_command_names_every_fault_and_draws_a_sheet(slice_dataset, tmp_path, capsys, monkeypatch):
    folder = shutil.copytree(slice_dataset, tmp_path / "set")
    monkeypatch.chdir(folder)
    options = {"labels": None, "phase": None, "output": None, "force": False}
    assert run(folder, **options) == 0
    (folder / "labels" / "phantom02.nii.gz").write_bytes(b"")
    (folder / "images" / "phantom07.nii.gz").write_bytes(b"")
    assert run(folder, **options) == 1
    printed = capsys.readouterr().out
    assert "Case phantom02" in printed and "Case phantom07" in printed
    with Image.open(tmp_path / "set-check.png") as sound, Image.open(tmp_path / "set-check-2.png") as faulty:
        assert sound.size == faulty.size and sound.tobytes() != faulty.tobytes()


@pytest.mark.parametrize(
    "name",
    ["breast", "prostate_2d", "ventricles_2d", "prostate", "ventricles", "hippocampus", "prostate_zones"],
)
def test_no_real_dataset_is_stopped_or_taken_for_sparse(real_data, name):
    checked = run_checks(read_dataset(real_data / name))
    assert [finding for finding in checked.findings if finding.stops] == [] and not checked.sparse
