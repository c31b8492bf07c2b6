import pyarrow as pa
import pytest

from nightscore.sources.formats.formula_escaping import escape_formula, unescape_formula

CORRECTED_EXPORT = (
    "nightscore_reject_id,reason,source,file,line,id,text,title,product,author,date,updated,"
    "rating,rating_scale,label,raw\n"
    "7,too long,shop,a.csv,2,0,'=1+1,''Tis,Kettle,'@ann,2026-03-01,,4,1-10,,the raw row\n"
    "8,too long,shop,b.csv,3,1,Corrected,,,,,,4,1-5,negative,\n"
    "9,not valid JSON,shop,c.jsonl,4,,,,,,,,,,,a long raw row of many words\n"
)


def test_corrected_export_maps_each_role_to_its_column(read_content):
    result = read_content(CORRECTED_EXPORT)
    assert all(role == column for role, column in result.columns.items())
    assert len(result.columns) == 9
    assert (result["reject_id"], result["external_id"]) == ([7, 8, 9], ["0", "1", None])
    assert result["text"] == ["=1+1", "Corrected", None]
    assert (result["title"][0], result["author"][0]) == ("'Tis", "@ann")


def test_each_row_keeps_its_own_scale_and_label(read_content):
    result = read_content(CORRECTED_EXPORT)
    assert result["rating_share"] == [1 / 3, 0.75, None]
    assert (result["label"], result["star_label"]) == ([None, False, None], [False, None, None])


def test_other_files_keep_their_apostrophes(read_content):
    assert read_content("review\n'=1+1\n")["text"] == ["'=1+1"]


def test_unescape_formula_inverts_escape_formula():
    cells = pa.array(["=a", "+a", "-a", "@a", "\ta", "\ra", "'a", "a\n=b", "", None])
    escaped = escape_formula(cells)
    assert escaped.to_pylist()[:8] == ["'=a", "'+a", "'-a", "'@a", "'\ta", "'\ra", "''a", "a\n=b"]
    assert unescape_formula(escaped) == cells


@pytest.mark.parametrize(
    ("scale", "fraction"),
    [
        ("0-4", 1),
        ("10-Jan", 1 / 3),
        ("01/05/2027", 0.75),
        ("2027-10-01T00:00:00", 1 / 3),
        ("", None),
    ],
)
def test_scale_converted_to_date_by_excel_is_recovered(read_content, scale, fraction):
    result = read_content(f"nightscore_reject_id,text,rating,rating_scale\n7,Corrected,4,{scale}\n")
    assert (result["rating"], result["rating_share"]) == ([4], [fraction])
