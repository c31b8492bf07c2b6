"""Expands paths, globs and URLs into inputs."""

import glob
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

from nightscore.errors import InputError
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.files.inputs import (
    CORPUS_FILE_PATTERN,
    DirectoryCorpus,
    File,
    Input,
    LocalFile,
    RemoteFile,
    ZipCorpus,
    ZipMember,
    open_zip_archive,
)

_URL_PATTERN = re.compile(r"[a-z][a-z0-9+.:-]+://", re.IGNORECASE)
# Hidden files, lock files, partial downloads, and the auxiliary files of a data set.
_IGNORED_NAME_PATTERN = re.compile(
    r"(\.|~\$).*|#.*#|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock|crc))"
    r"|__macosx|_success|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.(md|txt|rst))?"
    r"|urls_(pos|neg|unsup)\.txt|imdber\.txt|.*\.(feat|vocab)",
    re.IGNORECASE | re.DOTALL,
)


def find_inputs(paths: Sequence[str]) -> list[Input]:
    """Expand files, directories, globs, URLs and zip archives, in argument order and then by name.

    Raises:
        ReadError: A path matches nothing, or is not a regular file or directory.
    """
    inputs: list[Input] = []
    for path in paths:
        find_matches = _list_remote_inputs if _URL_PATTERN.match(path) else _iter_local_inputs
        for input in find_matches(path):
            inputs.extend(expand_zip_archive(input))
    return inputs


def is_data_path(relative_path: str | PurePath) -> bool:
    """Return whether to read a file that was discovered in a directory or archive."""
    parts = PurePath(relative_path).parts
    return not any(_IGNORED_NAME_PATTERN.fullmatch(part) for part in parts if part != "..")


def list_directory_inputs(
    directory: Path, on_error: Callable[[Path, OSError], None] | None = None
) -> list[LocalFile | DirectoryCorpus]:
    """List the inputs under `directory`, recursively, without opening archives.

    An entry that cannot be listed is passed to `on_error` and skipped. By default it is an error.
    """
    paths = list(_walk_directory(directory, on_error))
    corpora = _group_corpus_files({path.absolute().as_posix(): path for path in paths})
    corpus_paths = {path for corpus in corpora for path in corpus}
    inputs: list[LocalFile | DirectoryCorpus] = [
        LocalFile(_format_path(path), path) for path in paths if path not in corpus_paths
    ]
    for corpus in corpora:
        inputs.append(DirectoryCorpus(_format_path(Path(os.path.commonpath(corpus))), corpus))
    return inputs


def expand_zip_archive(file: Input) -> list[Input]:
    """Return the inputs inside `file` if it is a readable zip archive, and otherwise `[file]`."""
    if not isinstance(file, File) or not file.name.lower().endswith(".zip"):
        return [file]
    try:
        with open_zip_archive(file) as (archive, _):
            members = sorted({info.filename for info in archive.infolist() if not info.is_dir()})
    except InputError, zipfile.BadZipFile, NotImplementedError, OSError, UnicodeError:
        # The error is reported when the file is read, so that the other inputs still load.
        return [file]
    members = [member for member in members if is_data_path(member)]
    corpora = _group_corpus_files({member: member for member in members})
    corpus_members = {member for corpus in corpora for member in corpus}
    inputs: list[Input] = [
        ZipMember(f"{file.name}/{member}", file, member)
        for member in members
        if member not in corpus_members
    ]
    inputs.extend(ZipCorpus(file.name, file, corpus) for corpus in corpora)
    return inputs or [file]


def _format_path(path: Path) -> str:
    """Return `path` as valid Unicode, replacing undecodable bytes."""
    return os.fsencode(path).decode(errors="replace")


def _iter_local_inputs(pattern: str) -> Iterator[Input]:
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111 (Path's raises on ~$book.xlsx)
    with translate_read_errors(_format_path(path)):
        if pattern and path.exists():
            matches = [path]
        else:
            names = glob.glob(str(path), recursive=True) if pattern else []  # noqa: PTH207
            matches = [Path(name) for name in sorted(names) if is_data_path(Path(name).name)]
        if not matches:
            raise InputError("no such file or directory.")
        # A pattern with ** matches both a directory and its contents.
        directories = {match for match in matches if match.is_dir()}
        for match in matches:
            if not directories.isdisjoint(match.parents):
                continue
            if match in directories:
                yield from list_directory_inputs(match)
            elif match.is_file():
                yield LocalFile(_format_path(match), match)
            else:
                raise InputError("the path is not a regular file. Save the data to a file first.")


def _list_remote_inputs(url: str) -> list[Input]:
    from nightscore.sources.files.remote import list_remote_files

    return [RemoteFile(*entry) for entry in list_remote_files(url, is_data_path)]


def _walk_directory(
    path: Path,
    on_error: Callable[[Path, OSError], None] | None,
    entry: os.DirEntry[str] | None = None,
) -> Iterator[Path]:
    """Yield the files at or under `path`. `entry` describes it, unless it is the root."""
    try:
        if entry and not entry.is_dir(follow_symlinks=False):
            yield from [path] if entry.is_file() else []
            return
        children = sorted(os.scandir(path), key=lambda child: child.name)
    except OSError as error:
        if on_error is None:
            raise
        on_error(path, error)
        return
    for child in children:
        if not _IGNORED_NAME_PATTERN.fullmatch(child.name):
            yield from _walk_directory(path / child.name, on_error, child)


def _group_corpus_files[T](files_by_path: dict[str, T]) -> list[list[T]]:
    """Return the files of each IMDB-style corpus, grouped by root directory."""
    matches_by_root = defaultdict(list)
    for path in files_by_path:
        if match := CORPUS_FILE_PATTERN.search(path):
            matches_by_root[path[: match.start()]].append(match)
    return [
        [files_by_path[match.string] for match in matches]
        for matches in matches_by_root.values()
        # A directory named pos with no neg beside it could mean "point of sale".
        if {"pos", "neg"} <= {match[2] for match in matches}
        or all(re.search(r"/\d+_\d+$", match[1]) for match in matches)
    ]
