import pytest

from nightscore.tasks.data_access.phrases import find_rising_phrases

BASELINE_TEXTS = [f"Delivery was late, order {number}" for number in range(30)]


def find_phrases(texts, previous_texts):
    return find_rising_phrases(dict(enumerate(texts, 100)), previous_texts)


def test_rising_phrase_is_reported_once_with_its_reviews():
    new_texts = [f"Since update 2.1{'.,!'[n % 3]} My {n} <b>batteries</b> drain" for n in range(10)]
    phrases = find_phrases(BASELINE_TEXTS[:10] + new_texts, BASELINE_TEXTS)
    assert sorted(phrase.text for phrase in phrases) == ["batteries drain", "update 2.1"]
    assert (phrases[0].fraction, phrases[0].previous_fraction) == (0.5, 0)
    assert phrases[0].review_ids == list(range(110, 120))


@pytest.mark.parametrize(
    "texts", [BASELINE_TEXTS, [], ["Broken"], ["", "!", "it is"], ["red", "green", "blue"]]
)
def test_no_phrase_without_repeated_increase(texts):
    assert find_phrases(texts, BASELINE_TEXTS) == []


def test_most_frequent_phrase_is_returned_without_previous_texts():
    assert find_phrases(BASELINE_TEXTS, [])[0].text == "delivery was late"


@pytest.mark.parametrize(
    ("expected", "contexts"),
    [
        ("太慢了", ["送货{}啊", "加载{}吧", "退款{}呢"]),
        ("แบตเตอรี่", ["ทำไม{}หมดเร็ว", "เปลี่ยน{}แล้ว", "ซื้อ{}มาใหม่"]),
        ("ແບັດເຕີຣີ", ["ປ່ຽນ{}ແລ້ວ", "ຊື້{}ມາ", "ເອົາ{}ໄປ"]),
        ("ទូរស័ព្ទ", ["ទិញ{}ថ្មី", "ប្រើ{}យូរ", "លក់{}ចាស់"]),
        ("ဘက်ထရီ", ["ဒီ{}မကောင်း", "ဖုန်း{}ကုန်", "သူ့{}ပူ"]),
    ],
)
def test_word_is_found_in_text_without_spaces(expected, contexts):
    # Each sentence occurs twice, which is below the minimum count of a phrase.
    texts = [context.format(expected) for context in contexts] * 2
    assert [phrase.text for phrase in find_phrases(texts, BASELINE_TEXTS)] == [expected]


def test_phrase_keeps_spaces_between_single_characters():
    assert find_phrases(["5 g"] * 9, BASELINE_TEXTS)[0].text == "5 g"
