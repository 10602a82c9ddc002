"""Reading scans from NIfTI, NRRD, MetaImage and pictures."""

import gzip
import os
import struct
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from weritas import Grid, Scan, WeritasError, read_image
from weritas.formats import itk_names
from weritas.formats.images import is_image, write_image
from weritas.formats.names import stem
from weritas.phantoms import phantom_grid

GRID = phantom_grid((6, 20, 24), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)
SCAN = Scan(VOXELS, GRID)
SROW, QFORM_CODE, DIM = 280, 252, 42


@pytest.fixture(params=[False, True], ids=["any name", "ascii only, as on Windows"])
def either_system(request, monkeypatch):
    monkeypatch.setattr(itk_names, "ASCII_ONLY", request.param or itk_names.ASCII_ONLY)


def written(path, scan=SCAN):
    write_image(scan, path)
    return path


def patched(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


def dynamic(path, count, vector=False):
    volumes = [sitk.ReadImage(written(path.with_name("one.nrrd"))) + phase for phase in range(count)]
    sitk.WriteImage(sitk.Compose(volumes) if vector else sitk.JoinSeries(volumes), path)
    return path


@given(
    order=st.permutations(range(3)),
    flip=st.sets(st.integers(0, 2)),
    tilt=st.tuples(*[st.floats(-40, 40)] * 3),
    ending=st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]),
)
def test_any_grid_comes_back_as_it_was(tmp_path_factory, order, flip, tilt, ending):
    grid = phantom_grid((6, 20, 24), tilt=tilt, centre=(9, -70, 3), order=order, flip=list(flip))
    voxels = VOXELS.transpose(order)
    scan = read_image(written(tmp_path_factory.mktemp("grid") / f"a{ending}", Scan(voxels, grid)))
    assert np.array_equal(scan.voxels, voxels)
    assert np.allclose(scan.grid.ijk_to_ras, grid.ijk_to_ras, atol=1e-3)


@pytest.mark.parametrize("name", ["A.NII.GZ", "b.Nii.gz", "v1.2 final.NRRD", "前列腺.nii", "ü.MHA"])
def test_odd_names_and_folders(tmp_path, name, either_system):
    assert np.array_equal(read_image(written(tmp_path / "Prüfung 前列腺" / name)).voxels, VOXELS)


def test_threads_leave_the_process_as_it_was(tmp_path, either_system, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [written(Path(f"ü{n}", "a.nii.gz"), Scan(VOXELS + n, GRID)) for n in range(4)] * 10
    filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert [scan.voxels.min() - VOXELS.min() for scan in pool.map(read_image, paths)] == [0, 1, 2, 3] * 10
    os.write(2, b"still heard")
    assert (capfd.readouterr().err, warnings.filters) == ("still heard", filters)


def test_names():
    assert [stem(name) for name in ("a.b.NII.gz", "x.seg.nrrd", "1.2.840.5", "p/q.dcm")] == [
        "a.b",
        "x",
        "1.2.840.5",
        "q",
    ]
    assert [is_image(name) for name in ("a.MHD", "._a.nii", "a.raw", "Thumbs.db")] == [
        True,
        False,
        False,
        False,
    ]


def test_a_compressed_file_is_not_confused_with_its_plain_twin(tmp_path):
    written(tmp_path / "a.nii", Scan(VOXELS + 1, GRID))
    assert np.array_equal(read_image(written(tmp_path / "a.nii.gz")).voxels, VOXELS)


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr"])
def test_a_header_with_its_voxels_beside_it(tmp_path, name, either_system):
    (folder := tmp_path / "plain").mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), folder / name)
    folder = folder.rename(tmp_path / "Prüfung")
    scan = read_image(folder / name)
    assert np.array_equal(scan.voxels, VOXELS)
    assert scan.source.files == (folder / name, folder / "a.raw")
    (folder / "a.raw").write_bytes(VOXELS.tobytes()[:-2])
    with pytest.raises(WeritasError, match=r"a\.raw is truncated"):
        read_image(folder / name)
    (folder / "a.raw").unlink()
    with pytest.raises(WeritasError, match="only a header"):
        read_image(folder / name)


@given(ending=st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]), share=st.floats(0, 1), cut=st.booleans())
def test_a_damaged_file_never_gives_other_voxels(tmp_path_factory, ending, share, cut):
    path = written(tmp_path_factory.mktemp("damage") / f"a{ending}")
    data = bytearray(path.read_bytes())
    if cut or ending == ".nii":
        del data[int(share * (len(data) - 1)) :]
    else:
        data[-20 - int(share * 2000)] ^= 0x10
    path.write_bytes(data)
    with pytest.raises(WeritasError, match=rf"a{ending} is (truncated|damaged|empty)"):
        read_image(path)


def test_a_whole_archive_of_a_truncated_file(tmp_path):
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(written(tmp_path / "a.nii").read_bytes()[:-500]))
    with pytest.raises(WeritasError, match="truncated"):
        read_image(tmp_path / "b.nii.gz")


def test_zeros_at_the_end_and_archives_in_parts_are_not_truncation(tmp_path):
    voxels = VOXELS * (np.arange(6) < 2)[:, None, None]
    data = written(tmp_path / "a.nii", Scan(voxels, GRID)).read_bytes()
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    for name in ("a.nii", "b.nii.gz"):
        assert np.array_equal(read_image(tmp_path / name).voxels, voxels)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.png", "a.dcm", "a.txt"])
def test_a_wrong_kind_of_file_is_named_and_nothing_else_is_printed(tmp_path, name, capfd):
    (tmp_path / name).write_text("case,patient\n" * 99)
    with pytest.raises(WeritasError, match=f"{name} is .*not a"):
        read_image(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_missing_and_blank(tmp_path):
    with pytest.raises(WeritasError, match="does not exist"):
        read_image(tmp_path / "a.nii")
    with pytest.raises(WeritasError, match="is blank"):
        read_image(written(tmp_path / "a.nii", Scan(np.full(GRID.shape, np.nan), GRID)))


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_header_that_claims_too_much_is_refused_under_a_cap(tmp_path):
    patched(written(tmp_path / "huge.nii"), DIM, "<3h", 30000, 30000, 30000)
    patched(written(tmp_path / "short.nii"), DIM, "<3h", 1000, 1000, 399)
    header = "NRRD0004\ntype: double\ndimension: 4\nsizes: 500 500 500 99\nencoding: gzip\nendian: little\n\n"
    (tmp_path / "many.nrrd").write_bytes(header.encode() + gzip.compress(bytes(99)))
    script = """
import resource, sys, weritas.formats.images, weritas.formats.itk_files, weritas
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for name in ("huge.nii", "short.nii", "many.nrrd"):
    try:
        weritas.read_image(name)
    except weritas.WeritasError as error:
        print(error)
print("pydicom" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    huge, short, many, imported_pydicom = run.stdout.splitlines()
    assert "limit is 400,000,000" in huge
    assert "truncated" in short
    assert "99 volumes" in many
    assert imported_pydicom == "False"


@pytest.mark.parametrize("qform", [0, 1])
@pytest.mark.parametrize(("skew", "accepted"), [(1e-5, True), (2e-3, True), (0.2, False)])
def test_rounding_is_accepted_and_shear_is_refused(tmp_path, skew, accepted, qform, capfd):
    matrix = GRID.ijk_to_ras.copy()
    matrix[:3, 2] += skew * matrix[:3, 1] * 3.0 / 0.7
    path = patched(written(tmp_path / "a.nii"), SROW, "<12f", *matrix[:3].ravel())
    patched(path, QFORM_CODE, "<h", qform)
    if accepted:
        stated = GRID.ijk_to_ras if qform else matrix
        assert np.allclose(read_image(path).grid.ijk_to_ras, stated, atol=1e-4)
        for name in ("b.nrrd", "b.nii"):
            scan = read_image(written(tmp_path / name, Scan(VOXELS, Grid(GRID.shape, matrix))))
            assert np.allclose(scan.grid.ijk_to_ras, GRID.ijk_to_ras, atol=0.01)
    else:
        with pytest.raises(WeritasError, match=r"shear of 11\.3 degrees"):
            read_image(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.nrrd", "a.nii.gz"])
def test_missing_numbers_take_a_neighbour(tmp_path, name):
    voxels = VOXELS.astype(np.float32) - 2000
    voxels[2, 3, 4], voxels[1, 1, 23] = np.nan, np.inf
    scan = read_image(written(tmp_path / name, Scan(voxels, GRID)))
    assert (scan.voxels[2, 3, 4], scan.voxels[1, 1, 23]) == (voxels[2, 3, 5], voxels[1, 1, 22])
    assert "2 voxels" in scan.notes[0]


@pytest.mark.parametrize(
    ("name", "vector"), [("a.nii.gz", False), ("a.nrrd", False), ("a.nrrd", True), ("a.mha", False)]
)
def test_phases(tmp_path, name, vector):
    path = dynamic(tmp_path / name, 3, vector)
    scan = read_image(path, phase=2, usual_phase=1)
    assert np.array_equal(scan.voxels, VOXELS + 2)
    assert scan.phase == 2
    assert scan.grid.matches(GRID)
    assert read_image(path, usual_phase=1).phase == 1
    for phase in (None, 3, -1):
        with pytest.raises(WeritasError, match=r"3 volumes.*--phase, from 0 to 2"):
            read_image(path, phase=phase)


def test_a_path_or_an_image_stands_for_a_scan(tmp_path):
    for vector in (False, True):
        path = dynamic(tmp_path / "a.nrrd", 3, vector)
        for given_as in (path, str(path), sitk.ReadImage(path)):
            scan = read_image(given_as, phase=2)
            assert np.array_equal(scan.voxels, VOXELS + 2)
            assert scan.grid.matches(GRID)
    assert read_image(path, usual_phase=1).source.phases == 3
    assert read_image(SCAN) is SCAN
    for wrong, cause in ((VOXELS, "no voxel size"), (None, "not NoneType"), (sitk.Image(), "no image")):
        with pytest.raises(WeritasError, match=cause):
            read_image(wrong)


def test_one_phase_needs_no_choice(tmp_path):
    path = dynamic(tmp_path / "a.nii", 1)
    assert read_image(path, usual_phase=2).phase is None
    assert np.array_equal(read_image(path, phase=0).voxels, VOXELS)
    with pytest.raises(WeritasError, match="no phase 1"):
        read_image(path, phase=1)


@pytest.mark.parametrize("kinds", ["domain domain time", "domain domain list"])
def test_time_is_not_taken_for_slices(tmp_path, kinds):
    header = f"NRRD0004\ntype: short\ndimension: 3\nsizes: 24 20 6\nkinds: {kinds}\n"
    header += "encoding: raw\nendian: little\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + VOXELS.tobytes())
    assert np.array_equal(read_image(tmp_path / "a.nrrd", phase=4).voxels, VOXELS[4:5])


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "L"), ("a.PNG", "RGBA"), ("a.bmp", "RGB"), ("a.tif", "I;16"), ("a.png", "P")]
)
def test_pictures_are_grey_and_in_pixels(tmp_path, name, mode):
    pixels = (VOXELS[0] // 4).astype(np.uint8)
    Image.fromarray(pixels).convert(mode).save(tmp_path / name, dpi=(300, 300))
    scan = read_image(tmp_path / name)
    assert np.array_equal(scan.voxels[0], pixels)
    assert (scan.grid.unit, scan.grid.spacing.tolist()) == ("px", [1, 1, 1])
    assert "pixels" in scan.notes[0]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-150])
    with pytest.raises(WeritasError, match="truncated"):
        read_image(tmp_path / name)
