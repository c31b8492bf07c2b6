"""Generates the files and the SQLite database that the workloads load."""

import csv
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
ROW_COUNT = 120


@dataclass(frozen=True)
class Inputs:
    """Two files, of which the second edits the first, a query source, and texts for the store."""

    files: list[Path]
    sqlite_url: str
    store_texts: list[str]


def write_inputs(directory: Path, generator: random.Random) -> Inputs:
    """Write the inputs to `directory`. The first file has empty texts and malformed rows."""
    with (ROOT / "examples" / "reviews.csv").open(encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    texts = sorted(cell for cell in cells if len(cell.split()) > 8)

    def generate_row(number: int) -> list[Any]:
        text = "" if number % 50 == 0 else f"Order {number}. {generator.choice(texts)}"
        row = [
            *(f"r{number}", f"2026-03-{generator.randint(1, 28):02}", f"author{number % 9}"),
            *(generator.choice(["kettle", "lamp"]), generator.randint(1, 5), text),
        ]
        return [*row, "one", "too many"] if number % 37 == 0 else row

    first_rows = [generate_row(number) for number in range(1, ROW_COUNT)]
    edited_rows = [
        [*row[:5], f"{row[5]} Update: it broke."] if len(row) == 6 and row[4] < 3 else row
        for row in first_rows[-ROW_COUNT // 3 :]
    ]
    new_rows = [generate_row(ROW_COUNT + number) for number in range(ROW_COUNT // 6)]
    paths = [directory / "day1.csv", directory / "day2.csv"]
    for path, rows in zip(paths, [first_rows, edited_rows + new_rows], strict=True):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["id", "date", "author", "product", "rating", "review"]])
            csv.writer(file).writerows(rows)

    sqlite_path = directory / "shop.sqlite"
    with closing(sqlite3.connect(sqlite_path)) as connection, connection:
        connection.execute("CREATE TABLE reviews (id integer, date text, review text)")
        rows = [[number, "2026-04-01", generator.choice(texts)] for number in range(30)]
        connection.executemany("INSERT INTO reviews VALUES (?, ?, ?)", rows)
    return Inputs(paths, f"sqlite:///{sqlite_path}", generator.choices(texts, k=40))
