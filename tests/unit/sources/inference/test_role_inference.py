"""Roles that depend on values, or on several columns."""

import pytest

from nightscore.errors import InputError

PROSE, OTHER_PROSE = "It works very well for me", "The lid leaks when I pour"


@pytest.mark.parametrize(
    "header",
    ["hotel,rating,stars", "name,stars,my_rating", "app,score,rating", "Produkt,Bewertung,Sterne"],
)
def test_product_average_is_not_the_rating(read_content, header):
    rows = ["Lamp,4.6,1", "Lamp,4.6,5", "Kettle,4.5,2", "Kettle,4.5,4"]
    result = read_content(f"{header},text\n" + "".join(f"{row},{PROSE}\n" for row in rows))
    assert result["rating"] == [1, 5, 2, 4]


def test_product_average_alone_gives_no_rating_until_it_is_named(read_content):
    content = "product,rating,text\n" + f"Lamp,4.6,{PROSE}\nKettle,3.9,{PROSE}\n" * 2
    result = read_content(content)
    assert set(result["rating"]) == {None}
    assert "product's average" in result.notes
    explicit = read_content(content, rating="rating")
    assert read_content(content, previous=explicit)["rating"] == [4.6, 3.9] * 2


def test_fractional_rating_that_varies_within_a_product_is_kept(read_content):
    rows = "".join(f"Ritz,{rating},{PROSE}\n" for rating in (9.6, 2.9, 7.1, 9.6))
    assert read_content(f"hotel,score,text\n{rows}")["rating"] == [9.6, 2.9, 7.1, 9.6]


@pytest.mark.parametrize(
    "header",
    [
        *(
            "Pros,Cons",
            "likes,dislikes",
            "Positive_Review,Negative_Review",
            "review_pros,review_cons",
        ),
        *(
            "Vorteile,Nachteile",
            "Достоинства,Недостатки",
            "优点,缺点",
            "Points forts,Points faibles",
        ),
        *("What went well?,What could we improve?", "Liked,Disliked", "Pros,Contras"),
    ],
)
def test_text_parts_are_joined(read_content, header):
    result = read_content(f"{header},rating\n{PROSE},{OTHER_PROSE},3\n,{OTHER_PROSE},1\n,,5\n")
    assert result["text"] == [f"{PROSE}\n\n{OTHER_PROSE}", OTHER_PROSE, None]
    assert result["metadata"] == [None] * 3


def test_counts_placeholders_and_facts_are_not_text_parts(read_content):
    header = "Positive_Review,Negative_Review,likes,How did you hear about us?"
    assert read_content(f"{header}\n{PROSE},No Negative,3,From a good friend\n")["text"] == [PROSE]


def test_explicit_text_columns_are_joined_in_order_and_stored(read_content):
    content = "a,b,pros,rating\nLight,Loud,Cheap,3\n"
    first = read_content(content, text=["b", "a"])
    assert first["text"] == read_content(content, previous=first)["text"] == ["Loud\n\nLight"]
    assert read_content(content, previous=first, text="a")["text"] == ["Light"]


@pytest.mark.parametrize(
    ("name", "values"),
    [("version_label", ["1", "2"]), ("label", ["4.2.0", "4.1.9"]), ("im:voteSum.label", [0, 1])],
)
def test_version_or_count_is_not_a_label(read_column, name, values):
    assert "label" not in read_column(name, values).columns


def test_null_markers_are_not_ids_text_or_products(read_content):
    rows = ["#REF!,\\N,NULL", "(null),#NAME?,None", "#ИМЯ?,NULL,undefined", "a,None,Lamp"]
    result = read_content("review_id,text,product\n" + "\n".join(rows))
    assert result["external_id"] == [None, None, None, "a"]
    assert result["text"] == [None, None, None, "None"]
    assert result["product"] == [None, None, None, "Lamp"]
    assert "null marker: 9." in result.notes


@pytest.mark.parametrize("header", ["c1,c2,c3", "Päivä,Tähdet,Arvostelu"])
def test_roles_are_inferred_from_values_under_unknown_names(read_content, header):
    result = read_content(f"{header}\n3 février 2026,5,{PROSE}\n4 février 2026,1,{OTHER_PROSE}\n")
    assert result.columns == dict(zip(("date", "rating", "text"), header.split(","), strict=True))


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("class", ["positive", "negative"], "label"),
        ("verdict", ["4/5", "1/5"], "rating"),
        ("dt", ["2026-03-01"], "date"),
        ("guests", [2, 4], None),
        ("verified", ["yes", "no"], None),
        ("scraped", ["2026-03-01"], None),
        ("build", ["4.1.10", "4.2.11"], None),
    ],
)
def test_only_unmistakable_values_give_a_role_beside_known_names(read_column, name, values, role):
    assert list(read_column(name, values).columns)[1:] == ([role] if role else [])


def test_update_time_is_the_date_if_there_is_no_other(read_column):
    result = read_column("updated_at", ["2026-03-01 10:00", ""])
    assert (result.dates, result["date_is_unreadable"]) == (["2026-03-01", None], [None, True])


def test_file_without_dates_has_no_unreadable_date(read_column):
    assert read_column("date", ["", ""])["date_is_unreadable"] == [None, None]


@pytest.mark.parametrize(
    "cell",
    [
        *("Overall4", "[4]", "{'value': 4}", "ui_bubble_rating bubble_40", "a-star-4", "별점 4점"),
        *("5つ星のうち4.0", "4 из 5", "5 üzerinden 4", "Note : 4", "STAR_RATING_FOUR"),
    ],
)
def test_wrapped_number_is_a_rating(read_column, cell):
    assert read_column("rating", [cell])["rating_share"] == [0.75]


@pytest.mark.parametrize(
    "name",
    [
        *("NPS", "How likely are you to recommend us to a friend?", "recommend"),
        "Wie wahrscheinlich ist es, dass Sie uns weiterempfehlen?",
    ],
)
def test_recommendation_score_follows_promoter_thresholds(read_column, name):
    result = read_column(name, [10, 9, 8, 7, 6, 1])
    assert result["rating_share"][-1] == 0.1
    assert result["star_label"] == [True, True, None, None, False, False]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Rating (1-10)", [4, 5]),
        ("Score (out of 10)", [4, 5]),
        ("On a scale of 0 to 10, how would you rate us?", [4, 5]),
        ("How likely are you to recommend us?", [4, 5]),
        ("rating", [0, 4, 5]),
        ("rating", ["3/10", 4, 5]),
        ("rating", [4, 5] * 6 + [9]),
    ],
)
def test_low_rating_on_longer_scale_is_not_positive(read_column, name, values):
    result = read_column(name, values)
    assert result["rating"][1] in (4, 5)
    assert True not in result["star_label"]


def test_scale_is_read_from_neighbouring_column(read_content):
    assert read_content(f"text,ratingValue,bestRating\n{PROSE},4,10\n")["star_label"] == [False]


@pytest.mark.parametrize(
    "header",
    [
        "StartDate,Q1,Q2\nStart Date,How would you rate us?,Why did you give that score?\n"
        '"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"',
        "StartDate,Q1,Q2\nStart Date,How would you rate us?,Why did you give that score?",
        "Start Date,How would you rate us?,Why?\n,Response,Open-Ended Response",
        "About you,Your visit,\nDate,How would you rate us?,Why did you give that score?",
    ],
)
def test_survey_header_of_several_rows_is_mapped(read_content, header):
    result = read_content(f"{header}\n2026-03-01,5,{PROSE}\n2026-03-02,1,{OTHER_PROSE}\n")
    assert (result["text"], result["rating"]) == ([PROSE, OTHER_PROSE], [5, 1])
    assert (result.dates, result.malformed) == (["2026-03-01", "2026-03-02"], [])


def test_first_load_names_roles_and_overlooked_columns(read_content):
    header = "text,stars,date,reply,food_rating,shipped,votes"
    content = f"{header}\n{PROSE},5,2026-03-01,{OTHER_PROSE},4,2026-02-01,3\n"
    first = read_content(content)
    assert first.reader.notes == [
        "Columns found: text = 'text'; rating = 'stars'; date = 'date'.",
        "Looks like text but is not used as one: 'reply'. Pass --text to use it.",
        "Looks like a rating but is not used as one: 'food_rating'. Pass --rating to use it.",
        "Looks like a date but is not used as one: 'shipped'. Pass --date to use it.",
    ]
    assert read_content(content, previous=first).reader.notes == []


def test_ambiguous_date_inside_phrase_requires_flag(read_column):
    with pytest.raises(InputError, match="--dayfirst"):
        read_column("date", ["Publié le 03/04/2026"])


def test_prediction_columns_are_not_ratings_or_labels(read_content):
    header = "text,sentiment,probability,uncertain,tone,stars"
    assert read_content(f"{header}\n{PROSE},positive,0.9,false,positive,5\n").columns == {
        "text": "text"
    }


def test_survey_of_open_questions_keeps_remarks_as_metadata(read_content):
    result = read_content(
        "What did you like?,What did you dislike?,Remarks\n"
        "The food was fresh,The music was loud,Called back on Monday\n"
        "The staff were kind,The queue was long,Voucher sent by support\n"
    )
    assert result["text"][0] == "The food was fresh\n\nThe music was loud"
    assert result["metadata"][0] == '{"Remarks":"Called back on Monday"}'
    assert any("not used as one: 'Remarks'" in note for note in result.reader.notes)


@pytest.mark.parametrize(("header", "no"), [("Достоинства,Недостатки", "Нет"), ("Pros,Cons", "No")])
def test_cons_that_are_mostly_no_are_still_text(read_content, header, no):
    result = read_content(f"id,{header}\na,Fast,{no}\nb,Light,{no}\nc,Cheap,Very loud\n")
    assert result["text"][2] == "Cheap\n\nVery loud"
