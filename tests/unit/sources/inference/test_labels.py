import pytest


@pytest.mark.parametrize(
    "pair",
    [
        ("positive", "negative"),
        ("POS", "Neg."),
        ("1", "0"),
        ("1.0", "0.0"),
        ("1", "-1"),
        ("yes", "no"),
        ("TRUE", "FALSE"),
        ("Recommended", "Not Recommended"),
    ],
)
def test_conventional_label_pairs_are_mapped(read_column, pair):
    result = read_column("label", pair)
    assert result["label"] == [True, False]
    assert not result.warnings


def test_neutral_is_null_and_unknown_value_is_counted(read_column):
    result = read_column("sentiment", ["positive", "neutral", "", "postive", "negative"])
    assert result["label"] == [True, None, None, None, False]
    assert "meaning is unknown: 1." in result.notes


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([1, 2], "2", [False, True]),
        ([1, 2], "1", [True, False]),
        ([0, 2, 4], "4", [False, None, True]),
        ([0, 1, 2], "2", [False, None, True]),
        ([1, 1], "2", [False, False]),
        (["__label__1", "__label__2"], "__label__2", [False, True]),
        (["happy", "sad"], "Happy", [True, False]),
    ],
)
def test_ambiguous_labels_are_null_without_positive_option(read_column, values, positive, expected):
    ambiguous = read_column("label", values)
    assert ambiguous["label"] == [None] * len(values)
    assert "--positive" in ambiguous.notes
    assert ambiguous.reader.get_description().label_meaning == "held back"
    assert read_column("label", values, positive=positive)["label"] == expected


@pytest.mark.parametrize(("values", "positive"), [(["yes", "no"], "no"), ([1, 0], "0")])
def test_positive_option_inverts_conventional_mapping(read_column, values, positive):
    first = read_column("label", values[1:], positive=positive)
    assert read_column("label", values, previous=first)["label"] == [False, True]


def test_stored_mapping_applies_to_single_class_file(read_column):
    one_two = read_column("label", [1, 2], positive="2")
    assert read_column("label", [1], previous=one_two)["label"] == [False]
    zero_one = read_column("label", [0, 1])
    assert read_column("label", [1], previous=zero_one)["label"] == [True]


def test_values_that_contradict_stored_mapping_are_null(read_column):
    assert (
        read_column("label", [1, 2], previous=read_column("label", [0, 1]))["label"] == [None] * 2
    )
    one_two = read_column("label", [1, 2], positive="2")
    assert read_column("label", [0, 1], previous=one_two)["label"] == [None, None]


def test_misspelled_positive_option_gives_null_labels(read_column):
    assert read_column("label", ["happy", "sad"], positive="hapy")["label"] == [None, None]


def test_label_column_overrides_ratings_unless_empty(read_content):
    result = read_content("text,rating,recommended\nMeh,5,no\nFine,5,\n")
    assert (result["label"], result["star_label"]) == ([False, None], [None, None])
    assert read_content("text,rating,label\nFine,5,\n")["star_label"] == [True]
