import numpy as np
import pyarrow as pa
import pytest

from nightscore.models.text.languages import (
    detect_languages,
    find_frequent_languages,
    get_unsupported_mask,
)

ENGLISH = "The food was cold and the service was very slow."
SPANISH = "La comida estaba fría y el servicio fue muy lento."
REVIEWS = {
    "en": ENGLISH,
    "es": SPANISH,
    "it": "Il cibo era freddo e il servizio molto lento.",
    "zh": "味道好，送餐快，分量足",
    "ja": "とても美味しかった",
    "ar": "الاكل وحش اوي ومش هطلب من عندكم تاني",
    "fi": "Ruoka oli kylmää ja palvelu todella hidasta.",
    "hu": "Az étel hideg volt, a kiszolgálás pedig nagyon lassú.",
    "ro": "Mâncarea a fost rece și servirea foarte lentă.",
    "sw": "Chakula kilikuwa baridi na huduma ilikuwa mbaya sana, sitarudi tena katika hoteli hii.",
    "tl": "Malamig ang pagkain at napakabagal ng serbisyo nila.",
    "el": "Το φαγητό ήταν κρύο",
    "he": "האוכל היה קר והשירות איטי",
    "hi": "खाना बहुत ठंडा था",
    "th": "อาหารไม่อร่อยเลย",
}


@pytest.mark.parametrize("convert_case", [str, str.upper])
def test_detects_the_language_of_a_clear_review(convert_case):
    assert detect_languages(pa.array(map(convert_case, REVIEWS.values()))) == list(REVIEWS)


def test_unclear_text_has_no_language():
    texts = ["gud app", "😍", "❤️" * 40, "\ufffe", "", "\n\0", "1234567890" * 30]
    assert detect_languages(pa.array(texts)) == [None] * len(texts)


def test_empty_input_gives_empty_output():
    assert detect_languages(pa.array([], pa.string())) == []


def test_short_english_is_supported():
    texts = [
        "moniepoint is my favourite app",
        "plz dont purchase it bad one",
        "dont go for it, it sucks, not good",
        "im not get my refferal bonus",
        "unable to export or extract",
        "nice café, great croissants",
        "WORST APP EVER DO NOT INSTALL",
    ]
    assert get_unsupported_mask(pa.array(texts), ["en"]).tolist() == [False] * len(texts)


def test_text_after_a_long_prefix_without_letters_is_detected():
    assert detect_languages(pa.array([ENGLISH, "⭐\n" * 100 + SPANISH, "ok"])) == ["en", "es", None]


def test_format_1_language_codes_are_accepted():
    texts = pa.array([REVIEWS["he"], ENGLISH])
    assert get_unsupported_mask(texts, ["iw"]).tolist() == [False, True]


def test_similar_languages_are_accepted():
    texts = pa.array(["Aplikasinya tidak bisa dibuka setelah diperbarui kemarin.", SPANISH])
    assert get_unsupported_mask(texts, ["ms"]).tolist() == [False, True]


def test_a_rare_language_is_not_learned():
    rng = np.random.default_rng(0)
    assert find_frequent_languages(pa.array([ENGLISH] * 99 + [SPANISH]), rng) == {"en"}
    assert find_frequent_languages(pa.array([ENGLISH] * 80 + [SPANISH] * 20), rng) == {"en", "es"}


def test_a_model_without_languages_rejects_no_text():
    texts = pa.array([ENGLISH, SPANISH])
    assert get_unsupported_mask(texts, ["en"]).tolist() == [False, True]
    assert not get_unsupported_mask(texts, []).any()
