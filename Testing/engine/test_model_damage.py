"""A damaged model file is refused in a sentence, or else still holds the same model."""

import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import WeritasError, load_model, save_model

CHANGES = st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(1, 255)), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "a.weritas"


@pytest.fixture(scope="module")
def whole(path, trained):
    save_model(trained("profile", 2), path)
    return path.read_bytes()


def scrambled(content, changes, start=0):
    data = bytearray(content)
    for share, bits in changes:
        data[start + int(share * (len(data) - start))] ^= bits
    return bytes(data)


@given(share=st.floats(0, 0.9999))
def test_cut_anywhere(path, whole, share):
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(WeritasError, match=path.name):
        load_model(path)


@given(changes=CHANGES, in_directory=st.booleans())
def test_changed_bytes(path, whole, changes, in_directory):
    path.write_bytes(scrambled(whole, changes, zipfile.ZipFile(io.BytesIO(whole)).start_dir * in_directory))
    try:
        save_model(load_model(path), path)
    except WeritasError as error:
        assert path.name in str(error)
    else:
        assert path.read_bytes() == whole


@given(header=st.text("{}()[]',:\\#\n 019<fdescr", max_size=30), start=st.integers(10, 40))
def test_an_array_with_a_malformed_header(path, whole, header, start):
    with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = bytearray(source.read(name))
            if name == "0.npy":
                content[start : start + len(header) + 1] = f"){header}".encode()
            archive.writestr(name, bytes(content))
    with pytest.raises(WeritasError, match="damaged"):
        load_model(path)
