"""CSV as spreadsheets save it, and as they open it."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import WeritasError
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
