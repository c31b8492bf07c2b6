import io
from datetime import UTC, date, datetime

import pytest
import xlsxwriter

from nightscore.errors import InputError

HEADER = ["id", "content", "score", "at"]


def create_workbook(sheets, origin=(0, 0), hidden=()):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row_index, row in enumerate(rows, origin[0]):
                sheet.write_row(row_index, origin[1], row)
            if name in hidden:
                sheet.hide()
    return content.getvalue()


def test_typed_cells_are_converted_and_rows_are_numbered(read_content):
    rows = [
        ["March reviews"],
        HEADER,
        [101, "Good\r\nreally", 4.5, datetime(2026, 3, 1, 20, 6, 2)],
        [],
        ["007", 10, 1, date(2026, 3, 2)],
    ]
    result = read_content(create_workbook({"Data": rows}, origin=(2, 1)), "a.xlsx")
    assert (result["external_id"], result["text"]) == (["101", "007"], ["Good\r\nreally", "10"])
    assert result["reviewed_at"][0] == datetime(2026, 3, 1, 20, 6, 2, tzinfo=UTC)
    assert (result["rating"], result["line"]) == ([4.5, 1], [5, 7])


def test_every_visible_sheet_of_reviews_is_read(read_content):
    sheets = {
        "Notes": [["Exported by Ann"], ["Do not edit"], ["Really"]],
        "Blank": [],
        "March": [HEADER, [1, "Good", 5]],
        "April": [HEADER, [2, "Bad", 1]],
        "Old": [HEADER, [3, "Hidden", 3]],
    }
    result = read_content(create_workbook(sheets, hidden=["Old"]), "a.xlsx")
    assert result["text"] == ["Good", "Bad"]
    assert "'March', 'April'" in result.notes


def test_sheet_with_oversized_grid_is_refused(read_content):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "review")
        sheet.write("AZ1000000", "stray")
    with pytest.raises(InputError, match="52,000,000 cells, which exceeds the limit"):
        read_content(content.getvalue(), "a.xlsx")


@pytest.mark.parametrize(
    "content", [b"not a workbook", create_workbook({"A": [HEADER]})[:900]], ids=len
)
def test_corrupt_workbook_is_refused(read_content, content):
    with pytest.raises(InputError, match="corrupt"):
        read_content(content, "a.xlsx")
