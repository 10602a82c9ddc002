"""CSV as spreadsheets save it, and as they open it."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import WeritasError
from weritas.batch.psa import read_psa
from weritas.datasets.case_table import rows_by_case
from weritas.formats.tables import read_table, write_table


@pytest.mark.parametrize(
    "text",
    [
        "case,patient\n007,Müller\n",
        "\ufeffCase;PATIENT;;\r\n;;;\r\n007;Müller;;\r\n",
        "Our cases, 2nd list\n\n case \t patient\n 007 \tMüller",
        'sep=;\n"case"; "patient"\r007; "Müller"\rcase;patient\r',
        '"An unclosed title\ncase,patient\n007,Müller\n',
    ],
)
def test_every_form_reads_alike(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv", ["case", "patient"]) == [{"case": "007", "patient": "Müller"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no row of headings"),
        (b"case,who\na,b\n", "no row of headings"),
        (b"case,patient,patient\na,b,c\n", "two columns"),
        (b"case,patient\na,Doe, J\n", "Line 2"),
        (b"case,patient,\na,Doe, J\n", "Line 2"),
        (b'case,patient\na,"P1\nb,P2\n', "quotation mark"),
        ("case,patient\na,Müller\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(WeritasError, match=cause):
        read_table(tmp_path / "t.csv", ["case", "patient"])


@given(st.text("=+-@'\",;\t\n ab1ü前", min_size=1).map(str.strip).filter(bool))
def test_text_comes_back_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_table(path, ["case", "number", "none"], [{"case": text, "number": -1.5}])
    assert read_table(path, ["case"]) == [{"case": text, "number": "-1.5", "none": ""}]
    with path.open(encoding="utf-8-sig", newline="") as file:
        cell = list(csv.reader(file))[1][0]
    assert cell[0] not in "=+-@" or cell[1:].isdigit()


def case_row(folder, headings, cells="a,P1,yes,accepted"):
    (folder / "cases.csv").write_text(f"{headings}\n{cells}\n{headings}\n", encoding="utf-8")
    rows, unmatched = rows_by_case(folder / "cases.csv", ["a"])
    assert unmatched == []
    return rows["a"]


@pytest.mark.parametrize(
    "headings",
    [
        "Case,Patient ID,Left out,Outline origin",
        "File name,Patient no.,Leave out?,OutlineOrigin",
        "CASE #,patient-code,Excluded (y/n),Origin\xa0of outline",
    ],
)
def test_headings_as_people_type_them(tmp_path, headings):
    expected = {"case": "a", "patient": "P1", "left_out": "yes", "outline_origin": "accepted"}
    assert case_row(tmp_path, headings) == expected


@pytest.mark.parametrize(
    ("headings", "cause"),
    [
        ("lef_out,outline_origin", "'lef_out'.*'left_out'"),
        ("Include,outline_origin", "'include'.*'left_out'"),
        ("left_out,Source", "'source'.*'outline_origin'"),
        ("left_out,Left out", "two columns.*'left_out' and 'left out'"),
    ],
)
def test_a_heading_like_ours_is_never_passed_over(tmp_path, headings, cause):
    with pytest.raises(WeritasError, match=cause):
        case_row(tmp_path, f"case,patient,{headings}")


def test_other_columns_stay_for_folds(tmp_path):
    row = case_row(tmp_path, "case,patient,Patient ID,Origin,Scan", "a,P1,7,Leeds,T2")
    assert row == {"case": "a", "patient": "P1", "patient id": "7", "origin": "Leeds", "scan": "T2"}


@pytest.mark.parametrize(
    "headings", ["Patient ID;PSA level [µg/L];%PSA", "Case No.;Total PSA in ng/ml;Free PSA"]
)
def test_psa_headings(tmp_path, headings):
    (tmp_path / "psa.csv").write_text(f"{headings}\na;4,5;12\n", encoding="utf-8")
    assert read_psa(tmp_path / "psa.csv", ["a"]) == ({"a": 4.5}, ())


@pytest.mark.parametrize("heading", ["PSA (ng/L)", "PSA density", "Free PSA"])
def test_another_quantity_is_no_psa(tmp_path, heading):
    (tmp_path / "psa.csv").write_text(f"case,{heading}\na,4.5\n")
    with pytest.raises(WeritasError, match="'psa'"):
        read_psa(tmp_path / "psa.csv", ["a"])
