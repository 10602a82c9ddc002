"""What a header says that a series is, and which series of a study suits a model."""

import pytest
from weritas.core.sequences import SeriesFacts, suited_series, weighting_named

T2_TIMES = {"sequence": "SE", "echo": 104, "repetition": 5660}
T1_TIMES = {"sequence": "SE", "echo": 11, "repetition": 600}


@pytest.mark.parametrize(
    ("description", "facts", "weighting"),
    [
        ("t2_tse_tra_diffuse", {}, "T2"),
        ("T2 post T1", {}, "T2"),
        ("post T1, T2 ax", T2_TIMES, "T2"),
        ("post T1, T2 ax", {}, ""),
        ("T2 planned on DWI", T2_TIMES, "T2"),
        ("AxT2FSE", {"image_type": "DERIVED\\SECONDARY\\MPR"}, "T2"),
        ("t2_trufi", {"sequence": "GR", "variant": "SP", "echo": 2, "repetition": 4}, "T2"),
        ("prostate post1", T2_TIMES, "T2"),
        ("T1 like the T2", T1_TIMES, "T1"),
        ("t1_tse_tra", T2_TIMES, "T1"),
        ("", T1_TIMES, "T1"),
        ("ax dyn pre", {"sequence": "GR", "variant": "SP\\OSP", "echo": 1.4, "repetition": 4}, "T1"),
        ("fiesta", {"sequence": "GR", "variant": "SS\\SP", "echo": 1.4, "repetition": 4}, ""),
        ("tfl_3d PD ref_tra", {}, "proton density"),
        ("pd+t2_tse", T2_TIMES | {"echo": 12}, "proton density"),
        ("ep2d_diff_tra_DYNDIST_ADC", T2_TIMES, "ADC"),
        ("Apparent Diffusion Coefficient (mm2/s)", {}, "ADC"),
        ("tra", {"image_type": "DERIVED\\PRIMARY\\DIFFUSION\\ADC"}, "ADC"),
        ("DWI like the T2", T2_TIMES, "diffusion"),
        ("tra", T2_TIMES | {"b_value": 800}, "diffusion"),
        ("tra", T2_TIMES | {"sequence": "EP\\SE"}, "diffusion"),
        ("", {"contrast": "PROTON_DENSITY"}, "proton density"),
        ("T2 to T12", {"modality": "CT"}, "CT"),
        ("pelvis", {}, ""),
        ("Ax LAVA", {"sequence": "GR", "variant": "SS\\SP", "echo": 1.4, "repetition": 4}, "T1"),
    ],
)
def test_the_weighting_of_a_header(description, facts, weighting):
    assert SeriesFacts(description, **facts).weighting == weighting


def test_the_weighting_of_a_model():
    kinds = ("T2-weighted", "CT", "DCE", "T1 or T2", "synthetic")
    assert [weighting_named(kind) for kind in kinds] == ["T2", "CT", "T1", "", ""]


def test_facts_from_text_as_a_database_has_it():
    header = {"ScanningSequence": "SE", "EchoTime": "1.04E2 ", "RepetitionTime": "5660\\5660"}
    assert SeriesFacts.of(header.get, "axial", 20).weighting == "T2"
    assert SeriesFacts.of((header | {"ProtocolName": "Prostate DCE"}).get, "axial", 20).weighting == "T2"
    assert SeriesFacts.of({"ProtocolName": "t1_tse"}.get, "axial", 20).weighting == "T1"


def test_the_series_that_suits():
    study = [
        SeriesFacts("t2_localizer", "axial", 9),
        SeriesFacts("t2_tse_sag", "sagittal", 20),
        SeriesFacts("t2_tse_tra_diffuse", "axial", 20),
        SeriesFacts("t2 reformatted", "axial", 20, image_type="DERIVED"),
        SeriesFacts("t1_vibe", "axial", 20),
        SeriesFacts("ep2d_diff", "axial", 20, **T2_TIMES),
    ]
    assert suited_series(study, "axial", "T2") == [2]
    assert suited_series(study[3:], "axial", "T2") == [0]
    assert suited_series(study, "axial", "diffusion") == [5]
    assert suited_series(study, "axial", "vibe") == [4]
    assert suited_series(study, "axial", "") == [2, 4]
    assert suited_series(study[4:], "axial", "T2") == []
    assert len(suited_series([study[2], SeriesFacts("t1", study="other")], "axial", "T2")) == 2
