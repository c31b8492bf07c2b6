import json

from helpers.support import write_csv

ROWS = [
    ("Excellent, I love it. The delivery was very fast.", "positive", 5),
    ("Terrible, I hate it. The delivery was two weeks late.", "negative", 1),
    ("Muy malo, llegó roto y nadie responde a mis mensajes.", "negative", 1),
    ("Wonderful and highly recommended, a joy to use.", "neutral", 3),
]


def test_evaluate_measures_tones_stars_and_languages(cli, tmp_path):
    path = write_csv(tmp_path / "a.csv", "review,label,stars", ROWS)
    result = json.loads(cli("evaluate", path, "--json").out)
    assert (result["rows"], result["accuracy"]) == (3, 1)
    assert (result["tone_rows"], result["tone_accuracy"]) == (4, 0.75)
    assert (result["star_rows"], result["star_mean_absolute_error"]) == (4, 0.5)
    assert [(row["language"], row["rows"]) for row in result["by_language"]] == [
        ("en", 2),
        ("es", 1),
    ]
    assert result["tones"] == {"negative": 2, "neutral": 0, "mixed": 0, "positive": 2}
    [delivery] = [topic for topic in result["topics"] if topic["topic"] == "delivery"]
    assert delivery["positive"] == 1 and delivery["negative"] >= 1
    assert "tone macro f1" in cli("evaluate", path).out.replace("_", " ").lower()


def test_binary_labels_do_not_measure_tones(client, tmp_path):
    result = client.evaluate(
        write_csv(tmp_path / "a.csv", "review,label", [r[:2] for r in ROWS[:3]])
    )
    assert (result.tone_rows, result.tone_macro_f1, result.star_accuracy) == (0, None, None)
