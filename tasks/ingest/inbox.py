"""The inbox directory. The name of a subdirectory is the source of the files in it."""

import hashlib
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from nightscore.errors import InputError
from nightscore.results.ingest import LoadResult
from nightscore.sources.base import Extract, SourceState
from nightscore.sources.connectors.file import FileSource
from nightscore.sources.errors import translate_read_errors
from nightscore.sources.files.discovery import expand_zip_archive, list_directory_inputs
from nightscore.sources.files.inputs import Input, LocalFile
from nightscore.sources.inference.layout import LayoutLookup
from nightscore.sql.database import Database
from nightscore.tasks.ingest.files import get_file_status
from nightscore.tasks.ingest.loader import load_source
from nightscore.tasks.ingest.open_files import WriterDetector, may_have_hidden_writer
from nightscore.tasks.ingest.options import DEFAULT_SOURCE, LoadContext, LoadOptions
from nightscore.tasks.reviews import begin_review_changes, lock_source, merge_review_versions

# A file is considered complete once it has not been modified for this long.
MIN_FILE_AGE_SECONDS = 5.0
# The same, if its writer would be invisible and it ends within a line.
MIN_UNTERMINATED_FILE_AGE_SECONDS = 600.0


class FileStat(NamedTuple):
    """The total size and the latest modification time of a set of files."""

    size: int
    modified_ns: int


@dataclass(frozen=True)
class InboxFile:
    """One file, or the files of a directory in the IMDB layout, with their `stat` when listed."""

    input: Input
    paths: list[Path]
    source: str
    stat: FileStat

    @property
    def name(self) -> str:
        """The path of the file or directory."""
        return self.input.name

    @property
    def age_seconds(self) -> float:
        """The time since the last modification, or 0 if that is in the future."""
        return max(0.0, time.time() - self.stat.modified_ns / 1e9)

    def has_changed(self) -> bool:
        """Return whether the files were modified or deleted after they were listed."""
        try:
            return _stat_files(self.paths) != self.stat
        except OSError:
            return True

    def raise_if_changed(self) -> None:
        """Raise `InputError` if `has_changed`."""
        if self.has_changed():
            raise InputError("The file changed while it was read. The next run will retry it.")


@dataclass(frozen=True)
class _InboxSource(FileSource):
    """An input of `inbox_file`, which fails if that file changes before it has been read."""

    inbox_file: InboxFile
    prefix_digests: list[str]

    def extract(self, state: SourceState, layout_lookup: LayoutLookup) -> Extract:
        extract = super().extract(state, layout_lookup)
        self.inbox_file.raise_if_changed()
        return replace(extract, prefix_digests=self.prefix_digests)


@dataclass(frozen=True)
class InboxListing:
    """The files to load, and a result for each entry that cannot be read or must wait."""

    files: list[InboxFile]
    skipped: list[LoadResult]


def has_new_inbox_files(database: Database) -> bool:
    """Return whether a file is new or modified, without waiting for it to be complete."""
    return bool(_scan_inbox(database).files)


def list_inbox(database: Database) -> InboxListing:
    """Return the new and modified files that are no longer being written, oldest first."""
    listing = _scan_inbox(database)
    files, skipped = listing.files, listing.skipped
    if not files:
        return listing
    files.sort(key=lambda file: (file.stat.modified_ns, file.name))
    time.sleep(max(0.0, MIN_FILE_AGE_SECONDS - files[-1].age_seconds))
    detector = WriterDetector()
    complete_files = []
    for file in files:
        if file.has_changed() or any(map(detector.is_open_for_writing, file.paths)):
            continue
        if file.age_seconds < MIN_UNTERMINATED_FILE_AGE_SECONDS and any(
            map(may_have_hidden_writer, file.paths)
        ):
            note = (
                "Left for a later run: another user may still be writing it, since its last line "
                f"is unfinished and under {MIN_UNTERMINATED_FILE_AGE_SECONDS / 60:.0f} minutes old."
            )
            skipped.append(LoadResult(name=file.name, source=file.source, notes=[note]))
        else:
            complete_files.append(file)
    return InboxListing(complete_files, skipped)


def load_inbox_file(context: LoadContext, inbox_file: InboxFile) -> list[LoadResult]:
    """Load `inbox_file`, or each member if it is an archive, and record it as processed.

    If the file has grown, the reviews that only its earlier content had are removed. These are
    the rows that were read before they were complete.
    """
    database = context.database
    files = expand_zip_archive(inbox_file.input)
    history = _record_content(database, inbox_file)
    # The completed row may have another author or product than its cut copy.
    options = LoadOptions(source=inbox_file.source, overwrite=history.was_cut_within_line)
    results = [
        load_source(
            context,
            _InboxSource(file, options.reading, inbox_file, history.prefix_digests),
            options,
        )
        for file in files
        # Skips a file that was undone, or that was loaded explicitly with reading flags.
        if get_file_status(database, file, inbox_file.source) == "new"
    ]
    with database.transaction() as transaction:
        if history.prefix_digests:
            lock_source(transaction, inbox_file.source)
            begin_review_changes(transaction)
            transaction.execute(
                "ingest.retract_prefix_loads",
                source=inbox_file.source,
                digest=inbox_file.input.digest,
                prefix_digests=history.prefix_digests,
                was_cut_within_line=history.was_cut_within_line,
            )
            merge_review_versions(transaction)
        transaction.execute(
            "ingest.delete_inbox_contents", path=inbox_file.name, digests=history.earlier_digests
        )
        transaction.execute(
            "ingest.save_inbox_file",
            path=inbox_file.name,
            size=inbox_file.stat.size,
            modified_ns=inbox_file.stat.modified_ns,
            digests=[file.digest for file in files],
        )
    return results


def _scan_inbox(database: Database) -> InboxListing:
    """Return the new and modified files, from their `stat` alone."""
    inbox_directory = database.settings.inbox
    with database.transaction() as transaction:
        processed = set(map(tuple, transaction.execute("ingest.list_inbox_files")))
    files: list[InboxFile] = []
    skipped: list[LoadResult] = []

    def get_source(directory: Path) -> str:
        return next(iter(directory.parts[len(inbox_directory.parts) :]), DEFAULT_SOURCE)

    def report_error(path: Path, error: OSError) -> None:
        if isinstance(error, FileNotFoundError):
            return
        name = os.fsencode(path).decode(errors="replace")
        source = get_source(Path(name) if os.path.isdir(path) else Path(name).parent)  # noqa: PTH112
        problem = f"{error.strerror}. Make it readable, or move it out of the inbox."
        skipped.append(LoadResult(name=name, source=source, problem=problem, is_bad_input=True))

    for file in list_directory_inputs(inbox_directory, on_error=report_error):
        is_single_file = isinstance(file, LocalFile)
        paths = [file.path] if isinstance(file, LocalFile) else file.paths
        try:
            stat = _stat_files(paths)
        except OSError as error:
            report_error(Path(file.name), error)
            continue
        if (file.name, *stat) not in processed:
            source = get_source(Path(file.name).parent if is_single_file else Path(file.name))
            files.append(InboxFile(file, paths, source, stat))
    return InboxListing(files, skipped)


@dataclass
class _ContentHistory:
    """The earlier contents of a file, and those of them that the current content starts with."""

    earlier_digests: list[str] = field(default_factory=list)
    prefix_digests: list[str] = field(default_factory=list)
    was_cut_within_line: bool = False


def _record_content(database: Database, inbox_file: InboxFile) -> _ContentHistory:
    """Record the file's content before it is loaded, so that a crash cannot lose the record."""
    file, history = inbox_file.input, _ContentHistory()
    if not isinstance(file, LocalFile):
        return history
    content = {"path": file.name, "digest": file.digest, "size": inbox_file.stat.size}
    inbox_file.raise_if_changed()
    with database.transaction() as transaction:
        earlier_contents = transaction.execute("ingest.save_inbox_content", **content).all()
    with translate_read_errors(file.name), file.open() as stream:
        hasher, last_byte = hashlib.sha256(), b""
        for digest, size in earlier_contents:
            history.earlier_digests.append(digest)
            while block := stream.read(min(size - stream.tell(), 1 << 20)):
                hasher.update(block)
                last_byte = block[-1:]
            if hasher.hexdigest() == digest:
                history.prefix_digests.append(digest)
                # A file that merely had no final line break continues with one.
                next_byte = os.pread(stream.fileno(), 1, size)
                history.was_cut_within_line |= last_byte not in b"\r\n" and next_byte not in b"\r\n"
    return history


def _stat_files(paths: list[Path]) -> FileStat:
    stats = [path.stat() for path in paths]
    return FileStat(sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats))
