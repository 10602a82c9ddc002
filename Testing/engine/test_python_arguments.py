"""In Python, a file stands for what is in it, and one name for a list of one."""

import pytest
import SimpleITK as sitk
import weritas
from weritas.formats.masks import read_labels
from weritas.formats.training_set import TrainingSet


@pytest.fixture
def files(volume_dataset):
    return volume_dataset / "images/phantom00.nii.gz", volume_dataset / "labels/phantom00.nii.gz"


def test_a_path_or_an_itk_image_stands_for_a_scan_outside_a_fit(files, tmp_path):
    image, mask = files
    expected, kept = weritas.read_image(image), TrainingSet.create(tmp_path / "set")
    for scan in (image, sitk.ReadImage(image)):
        assert (weritas.read_image(scan).voxels == expected.voxels).all()
        kept.add(scan, labels=read_labels(mask, scan)[0])
    assert [case.load().scan.grid.matches(expected.grid) for case in weritas.read_dataset(kept)] == [True] * 2
    with pytest.raises(weritas.WeritasError, match="read_image"):
        weritas.Example(image, mask)


def test_one_name_or_path_is_not_taken_letter_by_letter(files, volume_model):
    assert len(weritas.segment(files[0], volume_model, structures="gland").measurements) == 1


def test_a_ready_model_is_saved_by_its_name(tmp_path):
    weritas.save_model("prostate-weritas", tmp_path / "copy.weritas")
    assert weritas.load_model(tmp_path / "copy.weritas").card.method == "weritas"
