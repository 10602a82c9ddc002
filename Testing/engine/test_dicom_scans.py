"""Reading DICOM series, studies and multi-frame files."""

import shutil
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from engine.synthetic_dicom import decimals, item, save, write_enhanced, write_series
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from weritas import WeritasError, load_model, read_image, segment
from weritas.formats.dicom import archives
from weritas.formats.dicom.files import read_file
from weritas.formats.dicom.index import entries_of
from weritas.formats.dicom.scans import source_frames
from weritas.phantoms import phantom_grid

GRID = phantom_grid((6, 20, 24), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
SAGITTAL = phantom_grid((6, 20, 24), tilt=(0, 90, 0))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)


def assert_is_the_scan(scan, voxels=VOXELS):
    assert np.array_equal(scan.voxels, voxels)
    assert np.allclose(scan.grid.ijk_to_ras, GRID.ijk_to_ras, atol=1e-4)


def edit(path, **attributes):
    file = pydicom.dcmread(path)
    file.update(attributes)
    save(file, path)


def test_a_folder_or_any_of_its_files_gives_the_slices_by_position(tmp_path):
    folder = tmp_path / "Prüfung 前列腺"
    files = write_series(folder, VOXELS, GRID, SeriesDescription="t2 tra")
    files[1] = files[1].rename(folder / "IM0001")
    shutil.copy(files[0], folder / "zz copy.dcm")
    (folder / "notes.txt").write_text("scanned on Monday")
    (folder / "._1.dcm").write_bytes(bytes(9))
    for path in (tmp_path, folder, files[1], files[4]):
        assert_is_the_scan(read_image(path))
    source = read_image(folder).source
    assert (source.files, source.series) == (tuple(files), "1 t2 tra")


def test_each_slice_has_its_own_scale(tmp_path):
    edit(write_series(tmp_path, VOXELS, GRID)[2], RescaleSlope=0.5, RescaleIntercept=-1000)
    expected = VOXELS.astype(float)
    expected[2] = expected[2] / 2 - 1000
    assert_is_the_scan(read_image(tmp_path), expected)


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_compressed_slices(tmp_path, codec):
    for k, path in enumerate(write_series(tmp_path / "series", VOXELS, GRID)):
        sitk.WriteImage(sitk.GetImageFromArray(VOXELS[k]), tmp_path / "z.dcm", True, compressor=codec)
        packed, file = pydicom.dcmread(tmp_path / "z.dcm"), pydicom.dcmread(path)
        file.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
        file.add(packed["PixelData"])
        file.RescaleSlope, file.RescaleIntercept = 2, -5
        assert save(file, path) and file.file_meta.TransferSyntaxUID.is_compressed
    assert_is_the_scan(read_image(path), VOXELS * 2 - 5)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(WeritasError, match=f"{path.name} is .*damaged"):
        read_image(path)


def test_missing_slices(tmp_path):
    write_series(tmp_path, VOXELS, GRID)[3].unlink()
    with pytest.raises(WeritasError, match=r"1 slice missing.*3 mm apart.*gap of 6 mm"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        ([(0, 0, 0)] * 3 + [(0, 0, 1)] * 3, "unevenly spaced"),
        ([(0, k, 0) for k in range(6)], "shear"),
    ],
)
def test_slices_out_of_place(tmp_path, shifts, message):
    for path, shift in zip(write_series(tmp_path, VOXELS, GRID), shifts, strict=True):
        edit(path, ImagePositionPatient=decimals(np.add(pydicom.dcmread(path).ImagePositionPatient, shift)))
    with pytest.raises(WeritasError, match=message):
        read_image(tmp_path)


def test_rounded_positions_are_even_enough(tmp_path):
    for path in write_series(tmp_path, VOXELS, GRID):
        edit(path, ImagePositionPatient=decimals(np.round(pydicom.dcmread(path).ImagePositionPatient, 1)))
    assert np.allclose(read_image(tmp_path).grid.ijk_to_ras, GRID.ijk_to_ras, atol=0.06)


def test_a_last_slice_that_is_cut_anywhere_is_named(tmp_path):
    last = write_series(tmp_path, VOXELS, GRID)[-1]
    data = last.read_bytes()
    for length in range(0, len(data), 23):
        last.write_bytes(data[:length])
        with pytest.raises(WeritasError, match=f"{last.name} is a damaged or truncated"):
            read_image(tmp_path)


@given(changes=st.lists(st.tuples(st.integers(128, 900), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_scrambled_header_gives_a_scan_or_a_sentence(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("scrambled")
    path = write_series(folder, VOXELS[:3], GRID)[1]
    data = bytearray(path.read_bytes())
    for offset, value in changes:
        data[offset] = value
    path.write_bytes(data)
    try:
        assert read_image(folder).voxels.shape[1:] == VOXELS.shape[1:]
    except WeritasError as error:
        assert str(folder) in str(error)


def test_phases_are_in_order_of_time(tmp_path):
    files = [write_series(tmp_path / "series", VOXELS + phase, GRID, phase=phase) for phase in range(3)]
    enhanced = write_enhanced(tmp_path / "enhanced.dcm", [VOXELS + phase for phase in range(3)], GRID)
    for path in (tmp_path / "series", enhanced):
        assert_is_the_scan(read_image(path, phase=2), VOXELS + 2)
        with pytest.raises(WeritasError, match="3 volumes"):
            read_image(path)
    files[1][0].unlink()
    with pytest.raises(WeritasError, match="missing or repeated"):
        read_image(tmp_path / "series", phase=1)


def test_a_radiograph_is_read_alone_and_turned_positive(tmp_path):
    files = write_series(tmp_path, VOXELS, GRID, PhotometricInterpretation="MONOCHROME1")
    for path in files:
        edit(path, ImagePositionPatient=None, ImageOrientationPatient=None, PixelSpacing=None)
    scan = read_image(files[2])
    assert np.array_equal(scan.voxels[0], VOXELS[2].max() - VOXELS[2])
    assert scan.grid.unit == "px"


@pytest.fixture
def study(tmp_path):
    for number, description, grid in [
        (1, "t2_localizer", GRID),
        (2, "t2_tse_sag", SAGITTAL),
        (3, "t2_tse_tra", GRID),
        (4, "ep2d_diff_ADC", GRID),
        (5, "t1_vibe_tra", GRID),
    ]:
        write_series(tmp_path, VOXELS + number, grid, number, SeriesDescription=description)
    return tmp_path


def test_a_study_gives_the_one_series_that_suits(study):
    scan = read_image(study, plane="axial", kind="T2")
    assert_is_the_scan(scan, VOXELS + 3)
    assert "3 t2_tse_tra" in scan.notes[0]
    for wanted in ("5", "VIBE", "2.25.3005"):
        assert_is_the_scan(read_image(study, series=wanted, plane="axial", kind="T2"), VOXELS + 5)
    assert_is_the_scan(read_image(next(study.glob("4-*"))), VOXELS + 4)


@pytest.mark.parametrize(
    "wishes", [{}, {"plane": "axial"}, {"plane": "coronal", "kind": "T2"}, {"series": "t2"}, {"series": "9"}]
)
def test_a_study_is_listed_when_no_series_clearly_suits(study, wishes):
    with pytest.raises(WeritasError, match=r"(?s)--series.*2 t2_tse_sag: sagittal, 6 images"):
        read_image(study, **wishes)


def test_series_of_two_patients_are_never_chosen_between(tmp_path):
    write_series(tmp_path, VOXELS, GRID, 1)
    write_series(tmp_path, VOXELS, SAGITTAL, 2, PatientID="OTHER")
    with pytest.raises(WeritasError, match="--series"):
        read_image(tmp_path, plane="axial")


def test_real_series_agree_with_itk(real_data):
    for folder in (real_data / "formats" / "prostate_dicom").iterdir():
        scan, image = (
            read_image(folder),
            sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)),
        )
        assert np.array_equal(scan.voxels, sitk.GetArrayFromImage(image))
        expected = (*image.GetOrigin(), *image.GetSpacing(), *image.GetDirection())
        assert np.allclose(np.concatenate(scan.grid.to_lps()), expected, atol=1e-5)


def test_real_multi_frame_files(real_data):
    folder = real_data / "formats" / "enhanced_mr"
    assert read_image(folder / "IM_0027_fMAP.dcm", phase=0).voxels.shape == (32, 64, 64)
    for name, message in (("IM_0027_fMAP.dcm", "2 volumes"), ("emri_small.dcm", "not where they lie")):
        with pytest.raises(WeritasError, match=message):
            read_image(folder / name)


def two_phases(folder, first, second, shift=0.0):
    """Phases that differ only in these attributes. The later one's files sort first."""
    for phase, attributes in enumerate((first, second)):
        for path in write_series(folder, VOXELS + phase, GRID, phase=phase):
            position = pydicom.dcmread(path).ImagePositionPatient + np.array([0, 0, shift * phase])
            same = {"AcquisitionTime": None, "InstanceNumber": 1, "ImagePositionPatient": decimals(position)}
            edit(path, **same | attributes)
    return folder


@pytest.mark.parametrize(
    ("first", "second", "shift"),
    [
        ({"ContentTime": "090000.5"}, {"ContentTime": "0901"}, 0),
        ({"ContentTime": "235930"}, {"ContentTime": "000030"}, 0),
        ({"AcquisitionTime": "235930"}, {"AcquisitionTime": "000030"}, 0.03),
        (
            {"AcquisitionDate": "20200131", "AcquisitionTime": "235930"},
            {"AcquisitionDate": "20200201", "AcquisitionTime": "000030"},
            0,
        ),
        ({"AcquisitionDateTime": "20200131090000"}, {"AcquisitionDateTime": "20200131090100"}, 0),
        ({}, {"TriggerTime": 9000}, -0.5),
        ({"AcquisitionNumber": 9}, {"AcquisitionNumber": 10}, 0),
        ({"InstanceNumber": 1}, {"InstanceNumber": 7}, 0),
        ({"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2}, 1.5),
    ],
)
def test_whatever_orders_the_phases(tmp_path, first, second, shift):
    scan = read_image(two_phases(tmp_path, first, second, shift), phase=1)
    assert np.array_equal(scan.voxels, VOXELS + 1)
    assert np.allclose(scan.grid.to_lps()[0], GRID.to_lps()[0] + [0, 0, shift], atol=1e-4)
    assert scan.source.phases == 2


def test_phases_in_no_stated_order_are_refused(tmp_path):
    two_phases(tmp_path, {}, {})
    with pytest.raises(WeritasError, match="do not say in which order"):
        read_image(tmp_path, phase=1)
    for path, number in zip(tmp_path.iterdir(), np.random.default_rng(0).permutation(12) ** 2, strict=True):
        edit(path, InstanceNumber=int(number))
    with pytest.raises(WeritasError, match="do not say in which order"):
        read_image(tmp_path, phase=1)


def test_a_scan_knows_whose_it_is(tmp_path):
    write_series(tmp_path, VOXELS, GRID, StudyDate="20200131", SeriesDescription="T2 post T1")
    scan = read_image(tmp_path)
    source = scan.source
    assert (source.patient_id, source.patient_name, source.date) == (
        "SYNTHETIC",
        "Synthetic Phäntom",
        "2020-01-31",
    )
    assert (source.study_uid, scan.grid.frame_of_reference) == ("2.25.1", "2.25.2")
    assert (source.weighting, source.phases) == ("T2", 1)


def test_an_enhanced_file_has_its_weighting_in_its_frames(tmp_path):
    path = write_enhanced(tmp_path / "a.dcm", [VOXELS, VOXELS], GRID)
    timing = {"MRTimingAndRelatedParametersSequence": [item(RepetitionTime=4000)]}
    edit(path, SharedFunctionalGroupsSequence=[item(MREchoSequence=[item(EffectiveEchoTime=90)], **timing)])
    assert read_image(path, phase=0).source.weighting == "T2"
    frames = pydicom.dcmread(path).PerFrameFunctionalGroupsSequence
    for frame in frames:
        later = frame.FrameContentSequence[0].TemporalPositionIndex - 1
        frame.MRDiffusionSequence = [item(DiffusionBValue=800.0 * later)]
    edit(path, PerFrameFunctionalGroupsSequence=frames)
    assert read_image(path, phase=0).source.weighting == "diffusion"


@pytest.mark.parametrize(
    ("attributes", "kind"),
    [
        ({"SeriesDescription": "ep2d_diff_ADC"}, "ADC"),
        ({"DiffusionBValue": 800.0}, "diffusion"),
        ({"SeriesDescription": "tfl_3d PD ref"}, "proton density"),
        ({"ScanningSequence": "SE", "EchoTime": 11, "RepetitionTime": 600}, "T1"),
        ({"Modality": "CT"}, "CT"),
    ],
)
def test_a_t2_model_refuses_a_lone_series_of_another_kind(tmp_path, attributes, kind):
    write_series(tmp_path, VOXELS, GRID, **attributes)
    with pytest.raises(WeritasError, match=f"says that it is {kind}, but the model learned from T2"):
        segment(read_image(tmp_path), load_model("prostate"))


def test_a_dicomdir_stands_for_its_folder(tmp_path):
    disc = FileSet()
    details = {"StudyDate": "20200131", "StudyTime": "0900", "StudyID": "1"}
    for path in write_series(tmp_path / "loose", VOXELS, GRID, **details):
        disc.add(path)
    disc.write(tmp_path / "disc")
    for path in (tmp_path / "disc", tmp_path / "disc" / "DICOMDIR"):
        assert_is_the_scan(read_image(path))


def test_a_zipped_study_is_read_in_place(study, tmp_path_factory):
    archive = tmp_path_factory.mktemp("zipped") / "Study.ZIP"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for path in study.iterdir():
            file.write(path, f"../DICOM\\{path.name}")
        file.writestr("__MACOSX/._1.dcm", "resources")
    scan = read_image(archive, plane="axial", kind="T2")
    assert_is_the_scan(scan, VOXELS + 3)
    assert [frame.header.SeriesNumber for frame in source_frames(scan)] == [3] * len(VOXELS)
    archive.write_bytes(archive.read_bytes()[:-99])
    with pytest.raises(WeritasError, match="truncated"):
        read_image(archive)


def test_archives_that_are_not_read_say_why(tmp_path, monkeypatch):
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("a.nii", bytes(1_000_000))
    with pytest.raises(WeritasError, match=r"no DICOM images\. Unpack"):
        read_image(archive)
    data = bytearray(archive.read_bytes())
    data[data.rindex(b"PK\1\2") + 8] |= 1
    (tmp_path / "locked.zip").write_bytes(data)
    with pytest.raises(WeritasError, match="password"):
        read_image(tmp_path / "locked.zip")
    monkeypatch.setattr(archives, "_ANY_RATIO_BELOW_BYTES", 500_000)
    with pytest.raises(WeritasError, match="unpacks to"):
        read_image(archive)


@pytest.mark.parametrize("kind", [uid.MRSpectroscopyStorage, uid.RawDataStorage, "1.3.46.670589.11.0.0.12.1"])
@pytest.mark.parametrize("series", ["2.25.3001", "2.25.99"])
def test_what_is_no_image_is_passed_over(tmp_path, kind, series):
    write_series(tmp_path, VOXELS, GRID)
    other = item(SOPClassUID=kind, SOPInstanceUID="2.25.98", SeriesInstanceUID=series, Rows=8, Columns=8)
    save(other, tmp_path / "0.dcm")
    assert_is_the_scan(read_image(tmp_path))
    with pytest.raises(WeritasError, match="is not a scan"):
        read_image(tmp_path / "0.dcm")


@pytest.mark.parametrize("form", ["mosaic", "no pixels", "compressed in a way"])
def test_a_whole_file_that_is_not_read_gets_its_true_cause(tmp_path, form):
    file = pydicom.dcmread(path := write_series(tmp_path, VOXELS[:1], GRID)[0])
    if form == "mosaic":
        file.ImageType = ["ORIGINAL", "PRIMARY", "MOSAIC"]
    elif form == "no pixels":
        del file.PixelData
    else:
        file.file_meta.TransferSyntaxUID, file.PixelData = uid.MPEG2MPML, encapsulate([bytes(64)])
        file["PixelData"].is_undefined_length = True
    with pytest.raises(WeritasError, match=form) as error:
        read_image(save(file, path))
    assert "damaged" not in str(error.value)


def test_a_series_that_refers_to_another_is_not_taken_for_it(tmp_path):
    reference = [item(StudyInstanceUID="2.25.1", SeriesInstanceUID="2.25.3001", PatientID="SYNTHETIC")]
    first = write_series(tmp_path, VOXELS, GRID, 1)
    second = write_series(tmp_path, VOXELS, GRID, 2, RelatedSeriesSequence=reference)
    third = write_series(tmp_path / "other", VOXELS, GRID, 1, PatientID="OTHER")
    paths = first + second + third
    assert list(entries_of(paths)) == [entry for path in paths for entry in entries_of([path])]


@pytest.fixture
def series_read(monkeypatch):
    """Gives the series number of each file whose whole header was read."""
    read = set()
    monkeypatch.setattr("weritas.formats.dicom.series.read_file", lambda p: read.add(p) or read_file(p))
    return lambda: "".join(sorted(path.name[0] for path in read))


def test_only_the_chosen_series_is_read_whole(study, series_read):
    assert_is_the_scan(read_image(study, plane="axial", kind="T2"), VOXELS + 3)
    assert series_read() == "1233333345"


def test_an_unreadable_series_does_not_make_the_others_be_read_whole(study, series_read):
    write_series(study, VOXELS[:2], GRID, 6, ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"])
    assert_is_the_scan(read_image(study, plane="axial", kind="T2"), VOXELS + 3)
    assert series_read() == "123333334566"


def test_only_the_rival_series_are_read_whole_before_asking(study, series_read):
    write_series(study, VOXELS, GRID, 6, SeriesDescription="t2_tse_tra")
    with pytest.raises(WeritasError, match=r"(?s)holds 6 series.*5 t1_vibe_tra: axial, 6 images"):
        read_image(study, plane="axial", kind="T2")
    assert series_read() == "1233333345666666"
