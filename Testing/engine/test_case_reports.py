"""A case's report as text, PDF, DICOM SR and a notebook's cell; alone, and for each scan of a batch."""

import json
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import weritas
from engine.synthetic_dicom import stored, write_enhanced, write_series
from weritas import Labels, Structure, WeritasError, read_image
from weritas.batch.review import Review
from weritas.cli.main import main
from weritas.fitting.flags import Flag
from weritas.formats.images import write_image
from weritas.formats.results import write_labels
from weritas.geometry.view import View
from weritas.measuring.quantities import QUANTITIES, UCUM
from weritas.phantoms import phantom, phantom_grid, zoned_phantom
from weritas.reporting.drawing import TRUTH_COLOUR, structure_colour
from weritas.reporting.key_images import key_images

MODEL = str(Path(__file__).parents[1] / "fixtures" / "model_v1_nested.weritas")
SR_READER = shutil.which("tid1500reader", path=sysconfig.get_path("scripts"))
NAME = "Иванов Пётр 山田太郎 张伟 김민준 $x$"


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    scan, folder = zoned_phantom(1).scan, tmp_path_factory.mktemp("scans") / "t2"
    write_series(folder, stored(scan.voxels), scan.grid, SpecificCharacterSet="ISO_IR 192", PatientName=NAME)
    return folder


@pytest.fixture(scope="module")
def case(series):
    scan = read_image(series)
    return weritas.report_on(replace(zoned_phantom(1).labels, grid=scan.grid), image=scan, psa=6.5)


def lengthened(case, name="craniocaudal"):
    caliper = next(own for own in case.report.calipers if own.name == name)
    end = np.add(caliper.start, 1.5 * np.subtract(caliper.end, caliper.start))
    return replace(case, report=case.report.with_caliper(name, caliper.start, end))


def printed(path):
    """The text of the one page, after checking that all of it lies within the margins."""
    (page,) = pytest.importorskip("pypdfium2").PdfDocument(path)
    text = page.get_textpage()
    boxes = np.array([text.get_rect(index) for index in range(text.count_rects())])
    assert boxes.min() > 36 and (boxes[:, 2:] < np.array(page.get_size()) - 36).all()
    return " ".join(text.get_text_range().split())


def segment(*arguments):
    return main(["segment", *map(str, arguments), "--model", MODEL])


def test_every_quantity_can_be_coded():
    assert {own.unit for own in QUANTITIES.values()} <= UCUM.keys()


def test_a_moved_caliper_changes_the_ellipsoid_until_it_is_reset(case):
    before, after = case.report, lengthened(lengthened(case)).report
    assert after.measurements[0].ellipsoid_ml == pytest.approx(2.25 * before.measurements[0].ellipsoid_ml)
    assert after.measurements[0].volume_ml == before.measurements[0].volume_ml
    assert after.as_json()["measurements"][0]["edited_calipers"] == ["craniocaudal"]
    assert "edited" not in case.text and "craniocaudal caliper was edited" in lengthened(case).text
    automatic = before.calipers[2]
    assert (
        after.with_calipers_reset()
        == after.with_caliper("craniocaudal", automatic.start, automatic.end)
        == before
    )
    for name, end in (("oblique", (0, 0, 0)), ("transverse", (0, np.nan, 0))):
        with pytest.raises(WeritasError, match="caliper"):
            before.with_caliper(name, (1, 1, 1), end)


@pytest.mark.parametrize("shift", [(0, 0, 0), (3, -4, 5)])
def test_a_calipers_plane_holds_it_and_is_upright(case, shift):
    for caliper in case.report.calipers:
        caliper = caliper.moved(caliper.start, np.add(caliper.end, shift))
        axes, middle = caliper.section[:3, :3], caliper.section[:3, 3]
        assert axes.T @ axes == pytest.approx(np.eye(3))
        assert (np.array([caliper.start, caliper.end]) - middle) @ axes[:, 2] == pytest.approx(
            [0, 0], abs=1e-6
        )
        view = View.of(case.labels.grid, caliper.plane)
        origin, down, right = view.to_ras([(0, 0, 0), (0, 1, 0), (0, 0, 1)])
        assert axes[:, 0] @ (right - origin) > 0.8 and axes[:, 1] @ (origin - down) > 0.8


def test_the_pictures_show_the_calipers_and_the_patients_left_on_the_right(case):
    pictures = [np.asarray(own) for own in key_images(case.labels, case.scan, case.report.calipers, 200)]
    assert [(own == TRUTH_COLOUR).all(axis=-1).any() for own in pictures] == [True, True, False]
    pair = phantom(0, phantom_grid(order=(2, 0, 1), flip=(0, 2)), pair=True).labels
    axial = np.asarray(key_images(pair, None, (), 200)[0])
    left, right = (np.argwhere((axial == structure_colour(n)).all(axis=-1))[:, 1].mean() for n in range(2))
    assert left > right + 20


def test_the_text_is_plain_and_names_no_patient(tmp_path, case):
    case.write(tmp_path / "r.TXT")
    text = (tmp_path / "r.TXT").read_text("utf-8")
    assert f"Prostate\nVolume: {case.report.measurements[0].size:.1f} mL\n" in text
    assert "PSA: 6.5 ng/mL" in text and text.endswith("For research use only.\n")
    assert text.isascii() and "SYNTHETIC" not in text


def test_the_pdf_says_all_in_any_script(tmp_path, case):
    edited = lengthened(case)
    edited = replace(edited, report=replace(edited.report, flags=(Flag.low_confidence(),), edited=True))
    assert edited.write(tmp_path / "r.pdf") == ()
    text = printed(tmp_path / "r.pdf")
    assert NAME in text and "SYNTHETIC" in text and "research use only" in text
    for line in edited.text.splitlines()[:-1]:
        assert line.replace(": ", " ") in text.replace(": ", " ")


def test_a_pdf_admits_what_it_cannot_print(tmp_path):
    flat = phantom(0, dimensions=2).labels
    names = [f"{n} \U000e0fff محمد " + "very long name " * (1 if n else 20) for n in range(40)]
    structures = tuple(Structure(name, n) for n, name in enumerate(names, 1))
    notes = weritas.report_on(Labels(flat.masks[[0] * 40], flat.grid, structures)).write(tmp_path / "r.pdf")
    text = printed(tmp_path / "r.pdf")
    assert len(notes) == 2 and all(note in text for note in notes) and "[U+E0FFF]" in text


@pytest.fixture(scope="module", params=["SEG", "SEG alone", "RTSTRUCT alone", "no mask", "multi-frame"])
def structured(request, tmp_path_factory, case):
    """An SR, the files that it must refer to, and the report that it was written from."""
    folder, kind, scan = tmp_path_factory.mktemp("sr"), request.param, case.scan
    if kind == "multi-frame":
        scan = read_image(write_enhanced(folder / "mr.dcm", [scan.voxels], scan.grid))
    mask = None if kind == "no mask" else folder / "mask.dcm"
    if mask:
        write_labels(case.labels, scan, mask, format="rtstruct" if "RTSTRUCT" in kind else "dicom-seg")
    if "RTSTRUCT" in kind:
        older = pydicom.dcmread(mask)
        del older.FrameOfReferenceUID
        older.save_as(mask)
    reported = lengthened(replace(case, scan=None if "alone" in kind else scan, segmentation=mask))
    reported.write(folder / "sr.dcm")
    return folder / "sr.dcm", [*scan.source.files, *filter(None, [mask])], reported.report


def test_the_sr_is_in_the_study_and_refers_to_its_sources(structured):
    path, sources, _ = structured
    document, headers = pydicom.dcmread(path), [pydicom.dcmread(source) for source in sources]
    (study,) = document.CurrentRequestedProcedureEvidenceSequence
    assert {
        (series.SeriesInstanceUID, file.ReferencedSOPInstanceUID)
        for series in study.ReferencedSeriesSequence
        for file in series.ReferencedSOPSequence
    } == {(header.SeriesInstanceUID, header.SOPInstanceUID) for header in headers}
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID"):
        assert document.get(keyword) == headers[0].get(keyword)
    assert document.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    comments = [own.TextValue for own in document.ContentSequence[-1].ContentSequence]
    assert "caliper was edited" in comments[0] and comments[-1] == "For research use only."


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
def test_the_sr_is_valid(structured):
    said = subprocess.run(["dciodvfy", structured[0]], capture_output=True).stderr.decode(errors="replace")
    assert "EnhancedSR" in said and "Error" not in said


@pytest.mark.skipif(not SR_READER, reason="needs dcmqi")
def test_dcmqi_reads_the_numbers_back(tmp_path, structured):
    path, sources, report = structured
    subprocess.run([SR_READER, "--inputDICOM", path, "--outputMetadata", tmp_path / "sr.json"], check=True)
    groups = json.loads((tmp_path / "sr.json").read_bytes())["Measurements"]
    segments = {
        own.SegmentLabel: own.SegmentNumber for own in pydicom.dcmread(sources[-1]).get("SegmentSequence", ())
    }
    for group, sizes in zip(groups, report.measurements, strict=True):
        assert group["Finding"]["CodeValue"] == sizes.structure.terminology().type.value
        assert group.get("ReferencedSegment") == segments.get(sizes.structure.name)
        items = group["measurementItems"]
        assert [float(own["value"]) for own in items] == [own.rounded for own in sizes.shown_values(6.5)]
        assert (items[0]["quantity"]["CodeValue"], items[0]["units"]["CodeValue"]) == ("118565006", "ml")


def test_an_sr_refers_to_no_segment_that_has_other_voxels(tmp_path, case):
    moved = replace(case.labels, masks=np.roll(case.labels.masks, 1, axis=2))
    write_labels(moved, case.scan, tmp_path / "seg.dcm")
    replace(case, segmentation=tmp_path / "seg.dcm").write(tmp_path / "sr.dcm")
    assert "ReferencedSegmentNumber" not in {
        own.keyword for own in pydicom.dcmread(tmp_path / "sr.dcm").iterall()
    }


def test_segment_writes_its_reports_and_checks_them_first(tmp_path, series, capsys):
    text, mask = tmp_path / "r.txt", tmp_path / "m.seg.dcm"
    write_image(read_image(series), tmp_path / "scan.nii")
    text.write_text("mine")
    for scan, report, why in [
        (series, text, "--force"),
        (series, "r.docx", "no kind of report"),
        (series, "pdf", "such as report.pdf"),
        (tmp_path / "scan.nii", tmp_path / "r.dcm", "source series"),
    ]:
        assert segment(scan, "-o", tmp_path / "m.nii", "--report", report) == 1
        assert why in capsys.readouterr().err
    for report, why in [(mask, "two outputs"), (next(series.iterdir()), "is an input")]:
        assert segment(series, "-o", mask, "--report", report, "--force") == 1
        assert why in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"r.txt", "scan.nii"} and text.read_text() == "mine"

    assert segment(series, "-o", mask, "--report", text, "--report", tmp_path / "r.dcm", "--force") == 0
    assert "model model_v1_nested.weritas" in text.read_text() and "fixtures" not in text.read_text()
    assert pydicom.dcmread(mask).SOPInstanceUID.encode() in (tmp_path / "r.dcm").read_bytes()


def test_a_batchs_reports_stay_true(tmp_path, series):
    out, table = tmp_path / "out", tmp_path / "psa.csv"
    text = out / "t2.txt"
    assert segment(series, "-o", out, "--format", "dicom-seg", "--report", "report.txt") == 0
    assert "Series: 1" in text.read_text() and "PSA" not in text.read_text()
    table.write_text("case,psa\nt2,4.5\n")
    again = (series, "-o", out, "--format", "dicom-seg", "--resume")
    assert segment(*again, "--report", "dcm", "--psa-table", table) == 0
    assert "PSA: 4.5 ng/mL" in text.read_text() and (out / "t2.sr.dcm").is_file()

    review = Review(out)
    review.set_psa("t2", 9)
    assert "PSA: 9 ng/mL" in text.read_text()
    labels = review.load("t2")[1]
    masks = labels.masks.copy()
    masks[:, :, :, : masks.shape[-1] // 2] = False
    sizes = review.save("t2", replace(labels, masks=masks)).report.measurements[0]
    assert sizes.lines()[0][1] in text.read_text() and "outline was edited" in text.read_text()
    assert pydicom.dcmread(out / "t2.seg.dcm").SOPInstanceUID.encode() in (out / "t2.sr.dcm").read_bytes()
    review.set_calipers("t2", {"transverse": ((0, 0, 0), (30, 0, 0))})
    assert "30.0 mm (edited)" in text.read_text()
    review.reject("t2")
    assert "rejected" in text.read_text()
    review.accept("t2")
    written = text.stat().st_mtime_ns
    assert segment(*again) == 0
    assert text.stat().st_mtime_ns == written and "rejected" not in text.read_text()
    assert "30.0 mm (edited)" in text.read_text() and review.notes == ()
    assert segment(series, "-o", out, "--force") == 0
    assert not text.exists() and not (out / "t2.sr.dcm").exists()


def test_a_batch_keeps_a_users_file_and_no_report_that_it_cannot_renew(tmp_path):
    write_image(zoned_phantom(1).scan, scan := tmp_path / "a.nii")
    out = tmp_path / "out"
    assert segment(scan, "-o", out) == 0
    (out / "a.txt").write_text("mine")
    assert segment(scan, "-o", out, "--resume", "--report", "txt") == 1
    assert (out / "a.txt").read_text() == "mine"
    assert segment(scan, "-o", out, "--resume", "--report", "txt", "--force") == 0
    assert "Volume" in (out / "a.txt").read_text()
    assert segment(scan, "-o", out, "--resume", "--report", "dcm") == 1
    assert segment(scan, "-o", out, "--resume") == 0
    scan.unlink()
    review = Review(out)
    assert review.set_psa("a", 5).psa == 5
    assert not (out / "a.txt").exists() and "Resume the batch" in review.notes[0]


def test_a_result_shows_itself_in_a_notebook(series):
    result = weritas.segment(series, MODEL)
    page = replace(result, notes=("<script>alert(1)</script>",))._repr_html_()
    assert '<img src="data:image/jpeg' in page and f"{result.measurements[0].size:.1f} mL" in page
    assert "<script>" not in page and "&lt;script&gt;" in page and "SYNTHETIC" not in page


def test_text_needs_no_library_that_slicer_lacks(tmp_path):
    write_image(zoned_phantom(1).scan, tmp_path / "a.nii")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['matplotlib', 'highdicom', 'jinja2', 'skimage']));"
        "import weritas; weritas.report_on(weritas.segment('a.nii', sys.argv[1])).write('a.txt')"
    )
    subprocess.run([sys.executable, "-c", script, MODEL], cwd=tmp_path, check=True)
    assert "Volume" in (tmp_path / "a.txt").read_text()
