"""In Python, a file stands for what is in it, and one name for a list of one."""

import pytest
import SimpleITK as sitk
import weritas
from threadpoolctl import threadpool_info, threadpool_limits
from weritas.fitting.blas import one_blas_thread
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


def blas_threads():
    return min(own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas")


def test_a_fit_takes_one_blas_thread_and_gives_the_rest_back(files, monkeypatch):
    seen = []

    def refuse(*_):
        seen.append(blas_threads())
        raise weritas.OrganNotFound("Nothing.")

    monkeypatch.setattr("weritas.fitting.fit.Fit.result", refuse)
    with threadpool_limits(2):
        with pytest.raises(weritas.OrganNotFound):
            weritas.segment(files[0])
        assert (seen, blas_threads()) == ([1], 2)
        # Fits in two threads need not end in the reverse of their order.
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() == 1
        second.__exit__(None, None, None)
        assert blas_threads() == 2
