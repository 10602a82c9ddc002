"""Landmark files of every Slicer version."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from weritas import WeritasError
from weritas.core.cases import Outline
from weritas.formats import markups
from weritas.formats.markups import markups_stem, read_markups, write_markups

COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"


def fcsv(system, *rows):
    return f"# Markups fiducial file version = 4.11\n# CoordinateSystem = {system}\n{COLUMNS}" + "\n".join(
        rows
    )


def mrk(*entries):
    return json.dumps({"markups": list(entries)})


def point(label="a", position=(-1, -2, 3), **more):
    return {"label": label, "position": position, **more}


def read(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return read_markups(folder / name)


SAME_POINT = [
    ("3.fcsv", "# Fiducial List file x\n# columns = label,x,y,z,sel,vis\na,1,2,3,1,1\n"),
    ("bare.fcsv", "a,1,2,3,1,1\n"),
    ("4.fcsv", fcsv(0, "n,1,2,3,0,0,0,1,1,1,0,a,,").replace("\n", "\r\n")),
    ("lps.FCSV", "\ufeff" + fcsv("LPS", 'n,-1,-2,3,0,0,0,1,1,1,0,a,"x, y",,2,0', ",,,")),
    ("again.fcsv", fcsv("RAS", "n,1,2,3,0,0,0,1,1,1,0,a,,\r,2,0")),
    ("one.fcsv", fcsv(1, "n,-1,-2,3e0,0,0,0,1,1,1,0,a,,")),
    ("sheet.fcsv", fcsv("LPS;;", "n,-1,-2,3,0,0,0,1,1,1,0,a,,").replace(",", ";")),
    ("lps.csv", "label,l,p,s,defined,selected,visible,locked,description\na,-1,-2,3,1,1,1,0,\n"),
    ("ras.TSV", "label\tr\ta\ts\na\t1\t2\t3\n"),
    ("sheet.csv", "Points of 3 May\r\n\r\nS (mm);Label;R (mm);A (mm);Defined\r\n3,0;a;1,00;2;TRUE\r\n"),
    ("typed.csv", "label,l,p,s,defined\na,\u22121,-\uff12,3,1.0\n"),
    ("renamed.csv", fcsv("LPS", "n,-1,-2,3,0,0,0,1,1,1,0,a,,")),
    ("lps.mrk.json", mrk({"type": "Fiducial", "controlPoints": [point()]})),
    ("ras.mrk.json", mrk({"coordinateSystem": "RAS", "controlPoints": [point(position=(1, 2, 3))]})),
    ("um.mrk.json", mrk({"coordinateUnits": "um", "controlPoints": [point(position=(-1e3, -2e3, 3e3))]})),
]


@pytest.mark.parametrize(("name", "text"), SAME_POINT)
def test_every_version_gives_ras(tmp_path, name, text):
    (outline,), notes = read(tmp_path, name, text)
    assert (outline.structure, outline.names, outline.points.tolist(), notes) == ("", ("a",), [[1, 2, 3]], ())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fcsv", fcsv("RAS", "n,1,2,3,0,0,0,1,1,1,0,a,,,2,0", "n,0,0,0,0,0,0,1,1,1,0,apex,,,0,0")),
        ("a.csv", "label,r,a,s,defined\na,1,2,3,1\napex,0,0,0,0\n"),
        ("a.mrk.json", mrk({"controlPoints": [point(), point("apex", "", positionStatus="undefined")]})),
        ("a.csv", "label,r,a,s,defined\na,1,2,3,1\napex,0,0,0,0\n"),
        ("a.mrk.json", mrk({"controlPoints": [point(), point("apex", positionStatus="preview")]})),
    ],
)
def test_a_point_never_placed_is_reported_and_not_used(tmp_path, name, text):
    (outline,), (note,) = read(tmp_path, name, text)
    assert outline.names == ("a",)
    assert "never placed" in note and "apex" in note


def test_names_are_structures_and_other_markups_are_reported(tmp_path):
    text = mrk(
        {"type": "ClosedCurve", "name": "heart", "controlPoints": [point()]},
        {"type": "Line", "controlPoints": [point()]},
        {"type": "Fiducial", "controlPoints": [point("lung-1"), point("lung-2")]},
    )
    outlines, (note,) = read(tmp_path, "a.mrk.json", text)
    assert [outline.structure for outline in outlines] == ["heart", "lung"]
    assert "Line" in note


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.fcsv", "", "empty"),
        ("a.fcsv", fcsv(2, "n,1,2,3"), "coordinate system"),
        ("a.fcsv", fcsv(0, "n,1,nan,3,0,0,0,1,1,1,0,a,,"), "Point 1"),
        ("a.fcsv", fcsv(0, "n,1,2,3,0,0,0,1,1,1,0,a,,", "n,1,2,3"), "Point 2"),
        ("a.fcsv", fcsv(0, "n,1,5,2,5,3,5,0,0,0,1,1,1,0,a,,"), "Point 1"),
        ("a.fcsv", COLUMNS + "n,1,2,3,0,0,0,1,1,1,0,a,,", "RAS or LPS"),
        ("a.mrk.json", mrk({"controlPoints": [point()]})[:-9], "not valid JSON"),
        ("a.mrk.json", mrk({"controlPoints": [point(positionStatus="done")]}), "Point 1"),
        ("a.mrk.json", "[" * 100_000, "not a Slicer markups file"),
        ("a.mrk.json", mrk({"controlPoints": [point(position=(1, 2))]}), "Point 1"),
        ("a.mrk.json", mrk({"controlPoints": [point(position=(1, 2, 1e300))]}), "Point 1"),
        ("a.mrk.json", mrk({"coordinateUnits": "ft", "controlPoints": [point()]}), "'ft'"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(WeritasError, match=cause) as error:
        read(tmp_path, name, text)
    assert name in str(error.value)


def test_the_limits_refuse(tmp_path):
    with pytest.raises(WeritasError, match="limit"):
        read(tmp_path, "a.fcsv", "a,1,2,3,1,1\n" * (markups.MAX_LANDMARKS + 1))
    with (tmp_path / "a.mrk.json").open("wb") as file:
        file.truncate(markups.MAX_MARKUPS_BYTES + 1)
    with pytest.raises(WeritasError, match="limit"):
        read_markups(tmp_path / "a.mrk.json")


@given(st.text(min_size=1).map(str.strip).filter(bool), st.integers(0, 1000))
def test_what_is_written_is_read_back(tmp_path_factory, name, seed):
    path = tmp_path_factory.getbasetemp() / "written.mrk.json"
    points = np.random.default_rng(seed).normal(0, 100, (3, 3))
    write_markups([Outline(name, points, (name, "b", "c")), Outline("other", points)], path)
    (first, second), _ = read_markups(path)
    assert (first.structure, first.names, second.names) == (name, (name, "b", "c"), ("1", "2", "3"))
    np.testing.assert_array_equal(first.points, points)


@settings(max_examples=200)
@given(
    st.sampled_from(SAME_POINT), st.floats(0, 1), st.integers(0, 8), st.text('[]{}",:#\n\0-e9.n', max_size=4)
)
def test_a_damaged_file_gives_finite_points_or_a_sentence(tmp_path_factory, sample, where, cut, insert):
    name, text = sample
    at = int(where * len(text))
    try:
        outlines, _ = read(tmp_path_factory.getbasetemp(), name, text[:at] + insert + text[at + cut :])
    except WeritasError as error:
        assert name in str(error)
    else:
        assert all(np.isfinite(o.points).all() and len(o.names) == len(o.points) for o in outlines)


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("v3_midsag.fcsv", 56, (12.5, -93.5, 7.5)),
        ("v4.4_L1.fcsv", 2, (43.377, 23.134, 0)),
        ("v4.8_gorilla.fcsv", 41, (111.987, 312.757, -148.078)),
        ("v4.10_afids_MNI305.fcsv", 32, (0.384, 1.636, -4.784)),
        ("v4.11_lps_ape.fcsv", 41, (-1.370, -425.583, 161.042)),
        ("v4.13_lps_ape.fcsv", 41, (0.271, -436.243, 167.824)),
        ("v5.6_ras_4074.fcsv", 55, (10.232, 3.718, 6.695)),
        ("gorilla_lps.mrk.json", 41, (111.987, 312.757, -148.078)),
        ("mouse_lps.mrk.json", 51, (9.060, 25.246, 10.155)),
        ("afids_lps.mrk.json", 32, (-0.205, 2.723, -4.881)),
        ("afids_ras.mrk.json", 32, (-0.071, 0.255, -0.75)),
        ("closed_curve_lps.mrk.json", 4, (-63.667, 243.835, 763.5)),
    ],
)
def test_real_files(real_data, name, count, first):
    (outline,), _ = read_markups(real_data / "formats" / "markups" / name)
    assert len(outline.points) == count
    np.testing.assert_allclose(outline.points[0], first, atol=1e-3)


@pytest.mark.parametrize("text", ["label,x,y,z\na,1,2,3", "label,r,p,s\na,1,2,3", "case,patient\na,b"])
def test_a_table_must_name_its_axes(tmp_path, text):
    with pytest.raises(WeritasError, match="r, a, s or l, p, s"):
        read(tmp_path, "a.csv", text)


def test_other_tables_are_no_landmarks():
    names = ("a.b.CSV", "Cases.csv", "a.schema.csv")
    assert [markups_stem(Path(name)) for name in names] == ["a.b", None, None]
