import pytest

from nightscore.errors import InputError
from nightscore.sources.limits import CHUNK_ROWS


@pytest.mark.parametrize(
    "cell",
    ["4", "4,0", "4e0", "４", "4/5", "4 stars", "Rated 4.0 out of 5 stars", "★★★★☆", "FOUR"],
)
def test_parses_rating_formats(read_column, cell):
    result = read_column("rating", [cell])
    assert (result["rating"], result["rating_share"], result["star_label"]) == ([4], [0.75], [True])


def test_ratings_imply_star_labels(read_column):
    assert read_column("rating", range(1, 6))["star_label"] == [False, False, None, True, True]
    ten = read_column("rating", range(1, 11))
    assert ten["star_label"] == [False] * 4 + [None] * 2 + [True] * 4


def test_scale_is_inferred_across_chunks(read_column):
    result = read_column("rating", [4] * CHUNK_ROWS + [9] * (CHUNK_ROWS // 3))
    assert result["star_label"][0] is False


def test_invalid_rating_becomes_null_and_is_counted(read_column):
    result = read_column("rating", [5] * 20 + ["n/a", "inf", "#DIV/0!", 55, 7, 0])
    assert result["rating"] == [5] * 20 + [None] * 6
    assert "on the scale: 6." in result.notes


@pytest.mark.parametrize(
    "values",
    [[0, 1, 1], [0, 4, 4], [-1, 1], [1, 2] * 30, [20, 80, 100], [4, 5] * 45 + [9] * 10],
    ids=["thumbs", "0 to 4", "signs", "1 or 2", "percent", "two scales"],
)
def test_ambiguous_scale_gives_no_labels(read_column, values):
    result = read_column("rating", values)
    assert result["rating"] == values
    assert set(result["star_label"] + result["rating_share"]) == {None}
    assert "--scale" in result.notes


def test_explicit_scale_is_used_and_stored(read_column):
    first = read_column("rating", [4, 2], scale="1-10")
    assert first["star_label"] == [False, False]
    assert read_column("rating", [4], previous=first)["star_label"] == [False]


@pytest.mark.parametrize(
    ("previous_values", "values"), [([1, 5], [4, 9, 10]), ([1, 10], [4, 5] * 30)]
)
def test_ratings_that_contradict_stored_scale_give_no_labels(read_column, previous_values, values):
    first = read_column("rating", previous_values)
    second = read_column("rating", values, previous=first)
    assert set(second["star_label"]) == {None}
    assert "--scale" in second.notes
    assert second.reader.layout.scale == first.reader.layout.scale


@pytest.mark.parametrize("scale", ["ten", "5-1", "1-1"])
def test_invalid_scale_option_is_refused(read_column, scale):
    with pytest.raises(InputError, match="--scale 1-10"):
        read_column("rating", [4], scale=scale)


@pytest.mark.parametrize(
    "name",
    [
        *("Score out of ten", "Rating (10-point scale)", "Rating (one to ten)", "Betyg (av 10)"),
        *("Rating (10 = best, 1 = worst)", "Rating (max. 10 stars)", "Puntuación (sobre 10)"),
        *("评分(10分制)", "评分（满分10分）", "評価（１０点満点）", "평점(10점 만점)"),
        *("Оценка по 10-балльной шкале", "Puan (10 üzerinden)"),
    ],
)
def test_header_states_ten_point_scale(read_column, name):
    assert read_column(name, [5, 4, 2])["star_label"] == [None, False, False]


@pytest.mark.parametrize("cell", ["4 out of ten", "4 sur dix", "4分（十分制）"])
def test_cell_spells_ten_point_scale(read_column, cell):
    assert read_column("rating", [cell])["star_label"] == [False]


@pytest.mark.parametrize(
    "header", ["rating_10,other", "Score (%),other", "Reviewer_Score,Average_Score"]
)
def test_sign_of_longer_scale_holds_back_labels(read_content, header):
    result = read_content(f"text,{header}\nPoor,4,7.7\nBad,5,7.7\nAwful,2,7.7\n")
    assert (result["rating"], result["star_label"]) == ([4, 5, 2], [None] * 3)


@pytest.mark.parametrize(
    ("name", "cells"),
    [("Rating (1=best, 5=worst)", [1, 5]), ("rating", ["1 - Very satisfied", "5 - Terrible"])],
)
def test_reversed_scale_gives_no_labels(read_column, name, cells):
    result = read_column(name, cells)
    assert (result["rating"], result["star_label"]) == ([1, 5], [None, None])


@pytest.mark.parametrize("name", ["Q10 rating", "Rating 2010", "Rating (1 = worst, 5 = best)"])
def test_other_numbers_in_header_keep_five_point_scale(read_column, name):
    result = read_column(name, ["1 - Not satisfied", "5 - Very satisfied"])
    assert result["star_label"] == [False, True]


@pytest.mark.parametrize(
    "name",
    [
        "Quelle est la probabilité que vous nous recommandiez ?",
        "Qual a probabilidade de você nos recomendar?",
        "¿Recomendarías tu compra?",
        "Hoe waarschijnlijk is het dat u ons aanbeveelt?",
        "Jak prawdopodobne jest, że nas polecisz?",
    ],
)
def test_inflected_recommendation_question_is_rating(read_column, name):
    assert read_column(name, [10, 8, 6])["star_label"] == [True, None, False]


@pytest.mark.parametrize("name", ["Wie zufrieden sind Sie?", "Êtes-vous satisfait ?"])
def test_translated_satisfaction_question_is_rating(read_column, name):
    assert read_column(name, [10, 7, 2])["rating"] == [10, 7, 2]


def test_average_rounded_to_half_stars_is_not_a_rating(read_content):
    rows = "Kettle,4.5,Leaks\n" * 3 + "Frying pan,4.0,Sticks\n" * 2
    assert read_content(f"product,rating,review\n{rows}")["rating"] == [None] * 5
