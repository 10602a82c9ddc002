"""Every form of NIfTI, NRRD and MetaImage gives the same scan, or its true cause."""

import bz2
import errno
import gzip
import shutil
import zlib
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from engine.test_images import GRID, SCAN, VOXELS, patched, written
from hypothesis import given, settings
from hypothesis import strategies as st
from weritas import Labels, Scan, Structure, WeritasError, read_image
from weritas.formats import itk_names
from weritas.formats.images import read_stored, write_image
from weritas.formats.masks import read_labels
from weritas.formats.results import write_labels
from weritas.formats.volume_files import write_volumes
from weritas.phantoms import phantom_grid

AFFINE = GRID.ijk_to_ras
PIXDIM, SCL_SLOPE, DATATYPE = 80, 112, 70
RAW = VOXELS.astype("<i2").tobytes()


def saved(path, kind=nib.Nifti1Image, voxels=VOXELS.T, affine=AFFINE, header=None, change=None):
    image = kind(voxels, affine, header, dtype=voxels.dtype)
    if change:
        change(image)
    nib.save(image, path)
    return path


def holding(path, content):
    path.write_bytes(content)
    return path


def in_unit(folder, unit, millimetres):
    affine = np.diag([1 / millimetres] * 3 + [1]) @ AFFINE
    return saved(
        folder / "a.nii", affine=affine, change=lambda image: image.header.set_xyzt_units(unit, "sec")
    )


def converted(folder, *names):
    path = written(folder / names[0])
    for name in names[1:]:
        sitk.WriteImage(sitk.ReadImage(path), path := folder / name)
    return path


def nrrd(folder, *lines, data=RAW, millimetres=1, steps=None):
    def vector(values):
        return f"({','.join(str(value / millimetres) for value in values)})"

    placed = ["space: RAS", f"space directions: {' '.join(map(vector, AFFINE.T[:3, :3]))}"]
    placed.append(f"space origin: {vector(AFFINE[:3, 3])}")
    fields = ["type: short", "dimension: 3", "sizes: 24 20 6", "endian: little", "encoding: raw"]
    own = {line.partition(": ")[0]: line for line in (*fields, *(placed if steps is None else steps), *lines)}
    return holding(folder / "a.nrrd", "\n".join(["NRRD0005", *own.values(), "", ""]).encode() + data)


def meta(folder, *lines, data=RAW, millimetres=1, sized=True):
    origin, spacing, direction = GRID.to_lps()
    numbers = {"Offset": origin / millimetres, "TransformMatrix": direction.reshape(3, 3).T.ravel()}
    numbers |= {"ElementSpacing": spacing / millimetres} if sized else {}
    fields = [f"{key} = {' '.join(map(str, values))}" for key, values in numbers.items()]
    fields = ["NDims = 3", "DimSize = 24 20 6", *fields, *lines, "ElementType = MET_SHORT"]
    holding(folder / "a.raw", data)
    return holding(folder / "a.mhd", "\n".join([*fields, "ElementDataFile = a.raw\n"]).encode())


def with_extension(image):
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"a remark " * 99))


def qform_only(image):
    image.set_qform(AFFINE, 1)
    image.set_sform(None, 0)


TEXT = " ".join(map(str, VOXELS.ravel())).encode() + b"\n"
SAME_SCAN = {
    "version 2": lambda f: saved(f / "a.nii.gz", nib.Nifti2Image),
    "pair": lambda f: saved(f / "a.hdr", nib.Nifti1Pair),
    "pair by its voxels": lambda f: saved(f / "a.b.img", nib.Nifti2Pair),
    "packed pair": lambda f: saved(f / "a.hdr.gz", nib.Nifti1Pair),
    "packed pair by its voxels": lambda f: saved(f / "a.img.gz", nib.Nifti1Pair),
    "packed as plain": lambda f: saved(f / "a.nii.gz").rename(f / "a.nii"),
    "plain as packed": lambda f: saved(f / "a.nii").rename(f / "a.nii.gz"),
    "stray bytes": lambda f: holding(f / "b.nii.gz", saved(f / "a.nii.gz").read_bytes() + b"end\n"),
    "big-endian": lambda f: saved(f / "a.nii", header=nib.Nifti1Header(endianness=">")),
    "extension": lambda f: saved(f / "a.nii.gz", change=with_extension),
    "five axes": lambda f: saved(f / "a.nii", voxels=VOXELS.T[..., None, None]),
    "qform only": lambda f: saved(f / "a.nii", change=qform_only),
    "scaled": lambda f: patched(saved(f / "a.nii", voxels=VOXELS.T * 2 - 6), SCL_SLOPE, "<2f", 0.5, 3),
    "slope of zero": lambda f: patched(saved(f / "a.nii"), SCL_SLOPE, "<2f", 0, 3),
    "metres": lambda f: in_unit(f, "meter", 1000),
    "microns": lambda f: in_unit(f, "micron", 0.001),
    "pixdim zero": lambda f: patched(saved(f / "a.nii"), PIXDIM, "<3f", 0, np.nan, 0),
    "pixdim reset": lambda f: patched(saved(f / "a.nii"), PIXDIM, "<3f", 1, 1, 1),
    "nrrd from nifti": lambda f: converted(f, "a.nii.gz", "b.nrrd"),
    "metaimage from both": lambda f: converted(f, "a.nii.gz", "b.nrrd", "c.mha"),
    "nrrd named nifti": lambda f: written(f / "a.nrrd").rename(f / "a.nii"),
    "copied keys": lambda f: nrrd(f, "encoding:=gzip", "data file:=x", "datatype:=128", "xyzt_units:=1"),
    "centimetres": lambda f: nrrd(f, 'space units: "cm" "cm" "cm"', millimetres=10),
    "micrometres": lambda f: nrrd(f, 'space units: "µm" "um" "microns"', millimetres=0.001),
    "text": lambda f: nrrd(f, "encoding: ascii", data=TEXT),
    "hex": lambda f: nrrd(f, "encoding: hex", data=RAW.hex().encode()),
    "big nrrd": lambda f: nrrd(f, "endian: big", data=VOXELS.astype(">i2").tobytes()),
    "skipped line": lambda f: nrrd(f, "encoding: gz", "line skip: 1", data=b"x\n" + gzip.compress(RAW)),
    "stray nrrd bytes": lambda f: nrrd(f, "encoding: gzip", data=gzip.compress(RAW) + b"\r\n"),
    "raw by its voxels": lambda f: meta(f).with_suffix(".raw"),
    "copied kinds": lambda f: meta(f, "NRRD_kinds[2] = list", "vox_offset = 352"),
    "metaimage in cm": lambda f: meta(f, "DistanceUnits = cm", millimetres=10),
    "packed metaimage": lambda f: meta(f, "CompressedData = True", data=zlib.compress(RAW)),
    "colons": lambda f: holding(f / "b.mhd", meta(f).read_bytes().replace(b" =", b":")),
    "skipped bytes": lambda f: meta(f, "HeaderSize = 3", data=b"abc" + RAW),
}


@pytest.mark.parametrize("form", SAME_SCAN)
def test_every_form_gives_the_same_scan(tmp_path, form):
    scan = read_image(SAME_SCAN[form](tmp_path))
    assert np.array_equal(scan.voxels, VOXELS)
    assert np.allclose(scan.grid.ijk_to_ras, AFFINE, atol=1e-3)
    assert scan.grid.unit == "mm"
    assert len(scan.notes) == (form in ("centimetres", "micrometres", "metaimage in cm"))
    write_image(scan, tmp_path / "again.nii.gz")
    assert read_image(tmp_path / "again.nii.gz").grid.matches(GRID)


@pytest.mark.parametrize("form", ["centimetres", "micrometres", "metaimage in cm"])
@pytest.mark.parametrize("name", ["m.nrrd", "m.seg.nrrd", "m.mha"])
def test_a_mask_lies_on_a_scan_in_another_unit_whether_that_is_heeded_or_not(tmp_path, form, name):
    scan = read_image(path := SAME_SCAN[form](tmp_path))
    masks = VOXELS[None] > np.median(VOXELS)
    write_labels(Labels(masks, scan.grid, (Structure("gland", 1),)), scan, tmp_path / name)
    assert read_labels(tmp_path / name)[0].grid.matches(GRID)
    image, mask = sitk.ReadImage(path), sitk.ReadImage(tmp_path / name)
    assert np.allclose([mask.GetOrigin(), mask.GetSpacing()], [image.GetOrigin(), image.GetSpacing()])
    drawn = sitk.GetImageFromArray(masks[0].astype(np.uint8))  # as Slicer saves one, with no unit
    drawn.CopyInformation(image)
    sitk.WriteImage(drawn, tmp_path / "drawn.nrrd")
    assert np.array_equal(read_labels(tmp_path / "drawn.nrrd", scan)[0].masks, masks)


CAUSES = {
    "Analyze 7.5": lambda f: saved(f / "a.hdr", nib.AnalyzeImage),
    "only a header": lambda f: saved(f / "a.hdr", nib.Nifti1Pair).rename(f / "b.hdr"),
    "128 bits": lambda f: patched(saved(f / "a.nii"), DATATYPE, "<2h", 1536, 128),
    "two voxel sizes": lambda f: patched(saved(f / "a.nii"), PIXDIM, "<3f", 0.5, 0.5, 3),
    "no usable voxel size or": lambda f: patched(saved(f / "a.nii", change=qform_only), PIXDIM + 8, "<f", 0),
    "no usable voxel size along": lambda f: nrrd(f, steps=["spacings: 0.5 0.5 nan"]),
    "no usable voxel size": lambda f: meta(f, "ElementSpacing = 0.5 0.5 0", sized=False),
    "bzip2": lambda f: nrrd(f, "encoding: bzip2", data=bz2.compress(RAW)),
    "in inch": lambda f: nrrd(f, 'space units: "inch" "inch" "inch"'),
    "as NRRD: .*bent": lambda f: nrrd(f, "endian: bent"),
    "gzip archive": lambda f: holding(f / "a.nii.gz", gzip.compress(written(f / "a.nrrd").read_bytes())),
    "DICOM": lambda f: holding(f / "a.nii", bytes(128) + b"DICM"),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_whole_file_gets_its_true_cause(tmp_path, cause):
    with pytest.raises(WeritasError, match=cause) as refusal:
        read_image(CAUSES[cause](tmp_path))
    assert not {"damaged", "truncated"} & set(str(refusal.value).replace(":", " ").split())


@pytest.mark.parametrize(
    "make",
    [
        lambda f: patched(saved(f / "a.nii", change=qform_only), PIXDIM, "<3f", 0, 0, np.nan),
        lambda f: nrrd(f, steps=[]),
        lambda f: nrrd(f, 'space units: "pixel" "pixel" "pixel"'),
        lambda f: meta(f, sized=False),
    ],
)
def test_no_voxel_size_is_never_taken_for_millimetres(tmp_path, make):
    assert read_image(make(tmp_path)).grid.unit == "px"


def test_a_true_size_beside_an_identity_sform(tmp_path):
    path = patched(saved(tmp_path / "a.nii", affine=np.eye(4)), PIXDIM, "<3f", 0.5, 0.5, 3)
    assert read_image(path).grid.spacing.tolist() == [3, 0.5, 0.5]


@settings(max_examples=60)
@given(
    codes=st.tuples(st.integers(0, 2), st.integers(0, 4)),
    tilt=st.tuples(*[st.sampled_from([0, 180]) | st.floats(-180, 180)] * 3),
    flip=st.sets(st.integers(0, 2)),
)
def test_what_is_written_lies_on_the_scan_in_nibabel_and_in_itk(tmp_path_factory, codes, tilt, flip):
    folder = tmp_path_factory.mktemp("forms")
    other = phantom_grid(GRID.shape, GRID.spacing, tilt=tilt, centre=(30, -30, 38), flip=list(flip))

    def with_both(image):
        image.set_qform(other.ijk_to_ras, codes[0])
        image.set_sform(AFFINE, codes[1])

    path = saved(folder / "a.nii", affine=None, change=with_both)
    scan = read_image(path)
    mask = written(folder / "mask.nii.gz", replace(scan, voxels=(VOXELS > 450).astype(np.uint8)))
    assert np.allclose(nib.load(mask).affine, nib.load(path).affine)
    for file in (path, mask, written(folder / "mask.nrrd", scan)):
        assert read_image(sitk.ReadImage(file)).grid.matches(scan.grid)
    by_nibabel = saved(folder / "drawn.nii", affine=nib.load(path).affine)
    assert not any(codes) or read_stored(by_nibabel, on=scan.grid).grid.matches(scan.grid)
    moved = written(folder / "moved.nii", Scan(VOXELS, replace(scan.grid, ijk_to_ras=other.ijk_to_ras)))
    assert np.allclose(nib.load(moved).get_qform(), other.ijk_to_ras, atol=0.01)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_a_description_comes_back(tmp_path, name):
    write_volumes(VOXELS[None], GRID, tmp_path / name, fields={"descrip": "1 Drüse"})
    assert read_stored(tmp_path / name).fields["descrip"] == "1 Drüse"


def test_zeros_stay_zeros(tmp_path):
    voxels = VOXELS.astype(np.float32) + 2000
    voxels[2, 3, 4] = 0
    assert np.array_equal(read_image(written(tmp_path / "a.nii", Scan(voxels, GRID))).voxels, voxels)


def test_a_full_scratch_disk_is_not_the_scans_fault(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = written(tmp_path / "ü.nrrd", SCAN)
    monkeypatch.setattr(itk_names, "ASCII_ONLY", True)
    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(WeritasError, match=r"^The folder for temporary files .* No space left"):
        read_image(path)
