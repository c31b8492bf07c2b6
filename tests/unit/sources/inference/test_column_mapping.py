import pytest

from nightscore.errors import InputError

PROSE = "It works very well and I like it"

# A header, a row, and the expected text, title, label, rating, id, date, product and author.
EXPORTS = {
    "play store": (
        "reviewId,userName,content,score,reviewCreatedVersion,at,replyContent,repliedAt,appId",
        f"gp:1,ann,{PROSE},5,5.3,2026-03-01 10:00,Thanks so much for writing to us,2026-03-02,o.x",
        "content,,,score,reviewId,at,appId,userName",
    ),
    "play console": (
        "Package Name,App Version Name,Review Submit Date and Time,Star Rating,Review Title,"
        "Review Text,Developer Reply Text,Review Link",
        "org.x,1.9,2016-10-01T00:40:57Z,5,,,Thank you for the stars,",
        "Review Text,Review Title,,Star Rating,Review Link,Review Submit Date and Time,"
        "Package Name,",
    ),
    "warehouse table with model outputs": (
        "review_id,bank_id,review_text,rating,review_date,sentiment_label_vader,created_at,bank_name",
        f"1,2,{PROSE},5,2025-11-25,POSITIVE,2025-11-27,Dashen",
        "review_text,,,rating,review_id,review_date,bank_name,",
    ),
    "data frame with its index": (
        ",date,review,rating,userName,title,developerResponse",
        f"0,2024-11-16,{PROSE},5,ann,Good,",
        "review,title,,rating,,date,,userName",
    ),
    "steam": (
        "date_posted,hour_played,recommendation,review,title",
        f"2019-02-10,578,Not Recommended,{PROSE},Rust",
        "review,,recommendation,,,date_posted,title,",
    ),
    "skytrax": (
        "lounge_name,airline_name,link,author,date_visit,date,content,bar_rating,overall_rating,"
        "recommended",
        f"Sky,adria,/adria,ann,13-03-2015,2014-03-09,{PROSE},4,5.0,1",
        "content,,recommended,overall_rating,,date,airline_name,author",
    ),
    "amazon tsv": (
        "customer_id,review_id,product_id,product_title,star_rating,review_headline,review_body,"
        "review_date",
        f"18,R1,B00,Kettle,5,Five Stars,{PROSE},2015-08-31",
        "review_body,review_headline,,star_rating,review_id,review_date,product_title,customer_id",
    ),
    "amazon food": (
        "Id,ProductId,UserId,ProfileName,Score,Time,Summary,Text",
        f"1,B001,A3S,ann,5,1303862400,Good,{PROSE}",
        "Text,Summary,,Score,Id,Time,ProductId,UserId",
    ),
    "yelp": (
        "review_id,user_id,business_id,stars,useful,text,date",
        f"KU,mh,XQ,3.0,0,{PROSE},2018-07-07 22:09:11",
        "text,,,stars,review_id,date,business_id,user_id",
    ),
    "trustpilot": (
        "Review Id,Review Created (UTC),Review Username,Review Title,Review Content,Review Stars,"
        "Source Of Review,Company Response",
        f"6a,2026-03-01 10:00,ann,Good,{PROSE},5,Organic,Thank you so much for this",
        "Review Content,Review Title,,Review Stars,Review Id,Review Created (UTC),,Review Username",
    ),
    "alexa": (
        "rating,date,variation,verified_reviews,feedback",
        f"5,31-Jul-18,Charcoal,{PROSE},1",
        "verified_reviews,,,rating,,date,,",
    ),
    "map scraper with the place's own rating": (
        "place_id,reviews,rating,review_id,review_text,owner_answer,review_rating",
        f"ChI,1200,4.3,Ch1,{PROSE},,1",
        "review_text,,,review_rating,review_id,,place_id,",
    ),
    "form": (
        "Timestamp,Your name,How would you rate your stay?,Any other comments?",
        f"3/25/2026 10:00:00,Ann,4,{PROSE}",
        "Any other comments?,,,How would you rate your stay?,,Timestamp,,Your name",
    ),
    "german": (
        "Datum,Produkt,Sterne,Kommentar",
        f"01.03.2026,Kocher,5,{PROSE}",
        "Kommentar,,,Sterne,,Datum,Produkt,",
    ),
    "our own export": (
        "review_id,source,external_id,product,reviewed_at,rating,title,text,label,status,sentiment,"
        "probability,uncertain,model_version",
        f"9,shop,a1,Kettle,2026-03-01,5,Good,{PROSE},,scored,positive,0.98,false,1",
        "text,title,label,rating,external_id,reviewed_at,product,",
    ),
}


@pytest.mark.parametrize(("header", "row", "expected"), EXPORTS.values(), ids=EXPORTS)
def test_known_exports_are_mapped_in_any_column_order(read_content, header, row, expected):
    roles = ("text", "title", "label", "rating", "id", "date", "product", "author")
    expected_columns = {
        role: name for role, name in zip(roles, expected.split(","), strict=True) if name
    }
    reversed_lines = (",".join(reversed(line.split(","))) for line in (header, row))
    for content in (f"{header}\n{row}\n", "\n".join(reversed_lines)):
        columns = read_content(content).columns
        assert {role: columns[role] for role in roles if role in columns} == expected_columns


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("predicted_label", "positive"),
        ("vader_sentiment", "positive"),
        ("sentiment,confidence", "positive,0.9"),
        ("label,score", "POSITIVE,0.998"),
        ("polarity,sentiment", "0.35,positive"),
    ],
)
def test_model_output_is_neither_label_nor_rating(read_content, header, row):
    assert read_content(f"text,{header}\n{PROSE},{row}\n").columns == {"text": "text"}


def test_label_column_is_mapped_when_prediction_column_exists(read_content):
    result = read_content(f"text,sentiment,prediction,probability\n{PROSE},negative,positive,0.6\n")
    assert result["label"] == [False]


def test_consecutively_repeated_title_is_mapped_to_product(read_content):
    rows = "".join(f"Review number {n},{'Alien' if n < 10 else 'Heat'}\n" for n in range(20))
    assert read_content("review,title\n" + rows).columns == {"text": "review", "product": "title"}


@pytest.mark.parametrize("ids", [range(12), ["B00"] * 12], ids=["row number", "product's id"])
def test_generic_id_column_of_row_numbers_or_duplicates_is_ignored(read_column, ids):
    assert set(read_column("id", ids)["external_id"]) == {None}


def test_ids_are_normalized_and_rounded_ids_are_dropped(read_column):
    result = read_column("review_id", [" a1 ", "12.0", "NULL", "1.23457E+17"])
    assert result["external_id"] == ["a1", "12", None, None]
    assert "rounded them, as in 1.2E+17: 1." in result.notes


def test_product_is_trimmed_and_nfc_normalized(read_column):
    assert read_column("product", ["Café", " Cafe\u0301 "])["product"] == ["Café", "Café"]


def test_options_override_aliases_and_are_stored(read_content):
    content = f"text,Pros,rating\n{PROSE},Light,5\n"
    first = read_content(content, text="PROS", rating="none")
    assert first.columns == {"text": "Pros"}
    assert read_content(content.lower(), previous=first).columns == {"text": "pros"}
    assert read_content(content, previous=first, text="text", rating="3")["rating"] == [5]


def test_stored_layout_identifies_unrecognized_header(read_content):
    content = "who it was,what they said\nAnn,Super\n"
    assert read_content(content, previous=read_content(content, text="what they said"))["text"] == [
        "Super"
    ]


def test_only_prose_column_is_mapped_to_text(read_content):
    result = read_content(f"nr,omschrijving\n7,{PROSE}\n")
    assert result["text"] == [PROSE]
    assert "--text" in result.notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (f"before,after,rating\n{PROSE},{PROSE},3\n", {}, "more than one.*--text.*before, after"),
        ("sku,price\n1,9.99\n", {}, "no text column.*--text.*sku, price"),
        (f"review\n{PROSE}\n", {"date": "when"}, "no column 'when' for --date"),
        (f"{PROSE},5\n", {"text": "body"}, "no column 'body' for --text"),
    ],
)
def test_mapping_error_names_flag_and_omits_review_text(read_content, content, options, message):
    with pytest.raises(InputError, match=message) as error:
        read_content(content, **options)
    assert PROSE not in str(error.value)
