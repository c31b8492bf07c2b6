"""XML, Python dicts, JSON in cells, store replies and reviews under their product."""

import json

import pytest

from nightscore.errors import InputError

REVIEW = {"text": "Good kettle", "rating": 5}
ATOM_ENTRY = """<entry><id>9</id><updated>2026-03-01T10:00:00Z</updated><title>Fine</title>
<content type="text">Good kettle</content><im:rating>5</im:rating><im:version>4.2</im:version>
<author><name>ann</name><uri>https://example.com/ann</uri></author>
<content type="html">&lt;b&gt;Good kettle&lt;/b&gt;</content></entry>"""


@pytest.mark.parametrize(
    "document",
    [
        f"<feed><title>Customer Reviews</title>{ATOM_ENTRY}</feed>",
        '<reviews><review rating="5">Good kettle</review></reviews>',
        '<?xml version="1.0"?><data><row text="Good kettle" stars="5"/></data>',
        "<a><b><text>Good <b>kettle</b></text><g:rating>5</g:rating></b></a>",
        "<rss><channel><title>News</title><item><review><![CDATA[Good kettle]]></review>"
        "<rating>5</rating></item></channel></rss>",
    ],
)
def test_xml_shapes_give_the_review(read_content, document):
    result = read_content(document, "a.xml")
    assert (result["text"], result["rating"], result["product"]) == (["Good kettle"], [5], [None])


def test_xml_reviews_get_their_product_scale_and_declared_encoding(read_content):
    review = '<review><text>Très bon</text><rating min="1" max="10">4</rating></review>'
    products = "".join(
        f"<product><name>{name}</name><reviews>{review * count}</reviews></product>"
        for name, count in (("Lamp", 1), ("Mug", 0), ("Kettle", 2))
    )
    document = f'<?xml version="1.0" encoding="ISO-8859-1"?><products>{products}</products>'
    result = read_content(document.encode("latin-1"), "a.xml")
    assert result["product"] == ["Lamp", "Kettle", "Kettle"]
    assert (result["text"][0], result["star_label"][0]) == ("Très bon", False)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><reviews><review>&e;</review></reviews>', "entity"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><reviews><review>&e;</review></reviews>', "entity"),
        ("<reviews>\n<review>Good", "invalid or truncated on line 2"),
        ("<a>" * 5_000 + "</a>" * 5_000, "32 levels"),
        ('<?xml version="1.0"?><html><p>Good</p></html>', "web page"),
    ],
    ids=["entity", "external", "truncated", "deep", "page"],
)
def test_unsupported_xml_is_refused(read_content, document, message):
    with pytest.raises(InputError, match=message):
        read_content(document, "a.xml")


@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_python_dicts_are_parsed_and_not_evaluated(read_content, name):
    lines = [
        "{u'text': \"It's fine\", 'score': 4, 'at': datetime.datetime(2026, 3, 1, 9, 5), 'x': nan}",
        "{'text': str(1)}",
    ]
    result = read_content("\n".join(lines), name)
    assert (result["text"], result["rating"], result.dates) == (["It's fine"], [4], ["2026-03-01"])
    assert list(result.reasons_by_line) == [2]


@pytest.mark.parametrize("column", ["payload", "content"])
@pytest.mark.parametrize("serialize", [json.dumps, repr])
def test_object_in_a_cell_is_expanded(read_content, column, serialize):
    cell = serialize({"id": "r1", "content": "Good kettle", "rating": 5, "user": {"email": "a"}})
    result = read_content(f"id\t{column}\n70\t{cell}\n71\t{cell[:-5]}\n", "a.tsv")
    assert (result["external_id"], result["text"], result["rating"]) == (
        ["r1"],
        ["Good kettle"],
        [5],
    )
    assert json.loads(result["metadata"][0]) == {"row.id": "70"}
    assert result.reasons_by_line == {3: "not valid JSON"}


def test_object_beside_a_column_of_remarks_is_expanded(read_content):
    result = read_content(f"data\tComment\n{json.dumps(REVIEW)}\tchecked\n", "a.tsv")
    assert result["text"] == ["Good kettle"]


def test_object_beside_a_text_column_is_not_expanded(read_column):
    assert read_column("reply", ['{"id": 7, "body": "Thanks"}']).columns == {"text": "text"}


@pytest.mark.parametrize(
    "product",
    [
        {"name": "Kettle", "rating": 4.6, "customerReviews": [REVIEW]},
        {"title": "Kettle", "rating": 4.6, "comments": [REVIEW]},
        {"name": "Kettle", "content": "A steel kettle", "reviews": [REVIEW]},
        {"product": {"name": "Kettle", "id": "7"}, "reviews": [REVIEW]},
        {"nom": "Kettle", "note": 4.6, "avis": [REVIEW]},
        {
            "name": "Kettle",
            "review": [{"reviewBody": "Good kettle", "reviewRating": {"ratingValue": 5}}],
        },
    ],
)
def test_reviews_under_a_product_get_its_name(read_content, product):
    result = read_content(json.dumps([product]), "a.json")
    assert (result["text"], result["rating"], result["product"]) == (
        ["Good kettle"],
        [5],
        ["Kettle"],
    )


@pytest.mark.parametrize(
    "reply",
    [
        {},
        {
            "feed": {
                "author": {"name": {"label": "Store"}},
                "link": [{"attributes": {"rel": "self"}}],
            }
        },
        {"success": 1, "query_summary": {"review_score_desc": "No user reviews"}, "reviews": []},
        {"data": [], "links": {"self": "https://example.com"}, "meta": {"paging": {"total": 0}}},
    ],
)
def test_store_reply_without_reviews_has_no_rows(read_content, reply):
    assert len(read_content(json.dumps(reply), "a.json").rows) == 0


@pytest.mark.parametrize(
    "document",
    [
        {"items": [], "answers": ["It works very well for me"]},
        {"data": [], "errors": [{"message": "The token has expired"}]},
        {"error": "quota", "message": "The daily limit was exceeded"},
        {"results": [], "byId": {"a": {"words": "It works very well for me"}}},
    ],
)
def test_json_whose_reviews_are_not_found_is_refused(read_content, document):
    with pytest.raises(InputError, match="no reviews"):
        read_content(json.dumps(document), "a.json")


def test_row_with_extra_delimiter_keeps_its_id_and_author(read_content):
    (row,) = read_content("sku,id,review,author\n7,8,a,b,ann\n7,9,fine,bob\n").malformed
    assert (row.external_id, row.author, row.cells) == ("8", "ann", None)


def test_keys_of_several_lists_are_kept(read_content):
    content = '{"Kettle": [{"body": "Boils fast"}], "Pan": [{"body": "Food sticks"}]}'
    assert read_content(content, "a.json")["metadata"][1] == '{"list_key":"Pan"}'
    assert read_content(content, "a.json", product="list_key")["product"] == ["Kettle", "Pan"]


def test_status_message_is_not_a_review(read_content):
    with pytest.raises(InputError, match="status message"):
        read_content('{"status": "ok", "message": "The export is not ready yet"}', "a.json")


def test_description_of_empty_rss_feed_is_not_a_review(read_content):
    channel = "<title>Shop</title><description>The latest reviews of our shop</description>"
    assert read_content(f"<rss><channel>{channel}</channel></rss>", "a.xml")["text"] == []
