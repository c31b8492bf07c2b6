import bz2
import gzip
import hashlib
import lzma
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from nightscore.errors import InputError
from nightscore.sources.files.discovery import find_inputs

CSV = b"review\nGood\n"


def write_files(directory, *names, content=CSV):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def list_input_names(directory, pattern=""):
    inputs = find_inputs([str(directory / pattern)])
    return [Path(input.name).relative_to(directory).as_posix() for input in inputs]


def test_directory_lists_data_files_in_name_order(tmp_path):
    write_files(tmp_path, "b.csv", "a/z.csv", "c [1].csv")
    write_files(
        tmp_path, ".hidden.csv", ".git/x", "~$b.xlsx", "d.csv.part", "README.md", "Thumbs.db"
    )
    assert (
        list_input_names(tmp_path)
        == list_input_names(tmp_path, "**")
        == ["a/z.csv", "b.csv", "c [1].csv"]
    )
    assert list_input_names(tmp_path, "*.csv") == ["b.csv", "c [1].csv"]
    assert list_input_names(tmp_path, "c [1].csv") == ["c [1].csv"]
    assert list_input_names(tmp_path, ".hidden.csv") == [".hidden.csv"]


@pytest.mark.parametrize("pattern", ["missing.csv", "*.json"])
def test_missing_path_raises_input_error(tmp_path, pattern):
    with pytest.raises(InputError, match="no such file"):
        list_input_names(tmp_path, pattern)


def test_zip_members_are_inputs_with_the_digest_of_their_content(tmp_path, read_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in/a.csv", CSV)
        archive.writestr("__MACOSX/in/._a.csv", b"\0")
    (member,) = find_inputs([str(tmp_path)])
    assert member.name.endswith("x.zip/in/a.csv")
    assert member.digest == hashlib.sha256(CSV).hexdigest()
    assert read_path(tmp_path)["text"] == ["Good"]


def test_corrupt_zip_fails_when_read_and_not_when_listed(tmp_path, read_path):
    write_files(tmp_path, "a.csv", "b.zip")
    assert list_input_names(tmp_path) == ["a.csv", "b.zip"]
    with pytest.raises(InputError, match=r"b\.zip: the archive is corrupt"):
        read_path(tmp_path / "b.zip")


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_detected_from_content(read_content, module):
    assert read_content(module.compress(CSV))["text"] == ["Good"]
    with pytest.raises(InputError, match="truncated"):
        read_content(module.compress(CSV)[:-9])


@pytest.mark.parametrize("archive_format", [None, "gztar", "zip"])
def test_imdb_layout_is_one_input(tmp_path, read_path, archive_format):
    root = tmp_path / "aclImdb"
    write_files(root, "train/pos/0_9.txt", content="Fine.<br />\nCafé".encode())
    write_files(
        root, "train/neg/0_4.txt", "train/unsup/0_0.txt", "test/neg/0_1.txt", content=b"Dull"
    )
    write_files(
        root, "README", "imdb.vocab", "imdbEr.txt", "train/urls_pos.txt", "train/unsupBow.feat"
    )
    result = read_path(
        shutil.make_archive(root, archive_format, tmp_path, root.name) if archive_format else root
    )
    columns = (result[name] for name in ("external_id", "text", "label", "rating"))
    assert sorted(zip(*columns, strict=True)) == [
        ("test/neg/0_1", "Dull", False, 1),
        ("train/neg/0_4", "Dull", False, 4),
        ("train/pos/0_9", "Fine.<br />\nCafé", True, 9),
        ("train/unsup/0_0", "Dull", None, None),
    ]
    assert not result.warnings


def test_corpus_digest_tracks_content_and_other_files_are_listed(tmp_path):
    write_files(tmp_path, "set/pos/a.txt", "set/neg/b.txt", "set/more.txt", "till/pos/march.txt")
    assert list_input_names(tmp_path) == ["set/more.txt", "till/pos/march.txt", "set"]
    previous_digest = find_inputs([str(tmp_path)])[-1].digest
    (tmp_path / "set/neg/b.txt").write_text("Edited")
    assert find_inputs([str(tmp_path)])[-1].digest != previous_digest


def test_tar_archive_without_corpus_is_refused(tmp_path, read_path):
    write_files(tmp_path, "in/a.csv")
    with pytest.raises(InputError, match="Extract it first"):
        read_path(shutil.make_archive(tmp_path / "a", "gztar", tmp_path / "in"))


def test_discovery_does_not_import_heavy_libraries():
    imports = "nightscore.sources.files.discovery, nightscore.sources.inference.layout"
    code = f"import sys, {imports}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"pandas", "pyarrow", "fsspec"}.isdisjoint(modules)
