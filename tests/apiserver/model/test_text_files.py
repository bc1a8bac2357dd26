"""Bytes become the text that their author saw, or a clear error."""

import pytest

from apiserver.model.input.fields import InputError
from apiserver.model.input.text_files import read_text

WESTERN = ["", "a", "a: é\n", "a: 5µs\n", "user\nÅsa Öberg,Ñandú,Çelik,Øre,“5 €”\n", "0,1,ann\n" * 20_000 + "José\n"]


def read(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    return read_text(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_and_long_files_read_as_they_were_written(tmp_path, encoding):
    others = [] if encoding == "cp1252" else ["name: →\nseed: 39\n", "# ──── 作业 🚀\n", "# coding: cp1252 é\n"]
    for text in WESTERN + others:
        assert read(tmp_path, text.encode(encoding)) == text


def test_utf_8_with_a_stray_byte_is_valid_windows_1252_and_is_read_as_that(tmp_path):
    """This is a known limit: the two cannot be told apart by whether they decode."""
    assert read(tmp_path, "José\n".encode() + b"Zo\xeb\n") == "JosÃ©\nZoë\n"
    assert read(tmp_path, "Zo".encode("utf-8-sig") + b"\xeb\n") == "ï»¿Zoë\n"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param("“José”\n".encode() + b"\xe9", id="a stray byte in UTF-8 that is not Windows-1252 either"),
        pytest.param("a: 1\n".encode("utf-16")[:-1], id="UTF-16 cut short"),
        pytest.param("a: 1\n".encode("utf-16-le"), id="UTF-16 without its mark"),
        pytest.param(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", id="an image"),
    ],
)
def test_a_file_that_cannot_be_decoded_is_refused_by_name(tmp_path, data):
    with pytest.raises(InputError, match=r"t\.csv(:\d+)?: not a text file, .* Save it as UTF-8"):
        read(tmp_path, data)
