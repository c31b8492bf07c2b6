import json
import tomllib

import psutil
import pytest

from helpers.support import (
    fetch_column,
    generate_jargon_reviews,
    ingest_file,
    write_csv,
    write_labelled_csv,
)
from nightscore import Client
from nightscore.settings import Settings, load_settings
from nightscore.sources.files.discovery import find_inputs
from nightscore.sources.options import ReadOptions
from nightscore.tasks.training.comparison.runner import run_trials, select_trials
from nightscore.tasks.training.comparison.save import save_architecture
from nightscore.tasks.training.comparison.splits import split_database, split_file
from nightscore.tasks.training.comparison.trial import Trial
from nightscore.tasks.training.evaluate import read_labelled_rows

REVIEWS = list(generate_jargon_reviews(400))


@pytest.fixture
def labelled_path(tmp_path):
    return write_labelled_csv(tmp_path / "labelled.csv", REVIEWS)


def split_path(path, max_rows=None):
    return split_file(read_labelled_rows(find_inputs([str(path)]), ReadOptions()), max_rows)


def get_texts(rows):
    return {text.lower() for text in rows["text"].to_pylist()}


def test_file_and_database_split_identically_without_holdout(database, labelled_path):
    ingest_file(database, labelled_path)
    query = """SELECT lower(v.text) FROM examples e JOIN review_versions v ON v.id = e.version_id
               WHERE side = '{}'"""
    train, validation = (
        set(fetch_column(database, query.format(s))) for s in ("train", "validation")
    )
    assert fetch_column(database, query.format("holdout"))
    from_file, from_database = split_path(labelled_path), split_database(database)
    for split in (from_file, from_database):
        assert get_texts(split.sample.validation) == validation
        assert get_texts(split.sample.train) == train - get_texts(split.test)
        assert get_texts(split.test) < train
    assert get_texts(from_file.test) == get_texts(from_database.test)


def test_duplicates_of_test_rows_are_excluded_and_counted_once(database, tmp_path):
    uppercase = [(text.upper(), is_positive) for text, is_positive in REVIEWS]
    ingest_file(database, write_labelled_csv(tmp_path / "twice.csv", REVIEWS + uppercase))
    ingest_file(database, write_csv(tmp_path / "bare.csv", "review", [row[:1] for row in REVIEWS]))
    split = split_database(database)
    folds = split.create_folds()
    for candidate_split in (split, *folds):
        sample = candidate_split.sample
        assert len(candidate_split.test) == len(get_texts(candidate_split.test))
        for rows in (sample.train, sample.validation, sample.unlabelled):
            assert len(rows)
            assert not get_texts(rows) & (get_texts(candidate_split.test) | get_texts(split.test))
    assert sorted(t for fold in folds for t in get_texts(fold.test)) == sorted(
        get_texts(split.sample.train)
    )


def test_max_rows_limits_split_size(labelled_path):
    split = split_path(labelled_path, max_rows=150)
    assert len(split.sample.train) + len(split.sample.validation) + len(split.test) == 150


def test_compare_reports_json_and_plot_despite_failure(cli, labelled_path, tmp_path):
    output = cli(
        *("compare", labelled_path, "--architecture", "naive-bayes,average-pool"),
        *("--architecture", "tfidf", "--json", "--plot", tmp_path / "plot.svg"),
        *("--set", "smoothing=-1", "--set", "epochs=1", "--set", "learning_rate=1e-9"),
        status=1,
    )
    best, untrained, failed = results = json.loads(output.out)
    assert [row["architecture"] for row in results] == ["tfidf", "average-pool", "naive-bayes"]
    assert best["accuracy"] == best["precision"] == best["recall"] == 1
    low, high = untrained["accuracy_interval"]
    assert low < untrained["accuracy"] < high < 0.9
    assert all(best[name] > 0 for name in ("train_seconds", "reviews_per_second", "size_bytes"))
    assert untrained["settings"] == {"epochs": 1, "learning_rate": 1e-9}
    assert failed["accuracy"] is None
    assert "smoothing" in failed["error"]
    assert "1 architecture failed: naive-bayes" in output.err
    assert "average-pool" in (tmp_path / "plot.svg").read_text()


def test_compare_tunes_and_saves_best_architecture(cli, database, labelled_path):
    ingest_file(database, labelled_path)
    output = cli("compare", "--architecture", "tfidf", "--tune", "--minutes", "0.05", "--save")
    assert "100.0%" in output.out
    assert "tfidf, best of" in output.out
    assert "zorped" in output.out.partition("most positive:")[2].splitlines()[0]
    saved = load_settings()
    assert saved.architecture == "tfidf"
    assert saved.training.keys() == {"vocabulary_size", "inverse_regularisation"}
    assert select_trials(saved, ["tfidf", "cnn"], {}) == [
        Trial("tfidf", saved.training),
        Trial("cnn"),
    ]
    assert fetch_column(database, "SELECT count(*) FROM model_versions") == [0]


def test_client_applies_saved_architecture_without_database(labelled_path, tmp_path):
    updates = []
    with Client(Settings(home=tmp_path / "other")) as client:
        comparison = client.compare(
            labelled_path,
            architectures="tfidf",
            hyperparameters={"vocabulary_size": 50},
            save=True,
            on_update=updates.append,
            text="review",
        )
        assert client.settings.architecture == "tfidf"
        assert client.settings.training == {"vocabulary_size": 50}
    assert [len(update.scores) for update in updates] == [0, 1]
    assert comparison.scores[0].rows == comparison.test_row_count
    assert comparison.saved_path == tmp_path / "other" / "nightscore.toml"
    assert not list((tmp_path / "other").rglob("PG_VERSION"))


def test_killed_worker_fails_only_its_trial(labelled_path):
    other_children = set(psutil.Process().children())
    results = run_trials(Settings(), [Trial("tfidf")] * 3, split_path(labelled_path))
    first = next(results)
    (worker,) = set(psutil.Process().children()) - other_children
    worker.kill()
    killed, last = results
    assert "-9" in killed.error and "--rows" in killed.error
    assert first.accuracy == last.accuracy == 1
    assert set(psutil.Process().children()) == other_children


@pytest.mark.parametrize(
    "training",
    ["", "[training]\nunits = 3\nepochs = 9\n", "training.units = 3\n", "training = {units = 3}\n"],
)
def test_save_preserves_other_settings_comments_and_permissions(tmp_path, training):
    path = tmp_path / "nightscore.toml"
    path.write_text(f"# Ours.\nkeep_models = 2  # Limited disk space.\n{training}")
    path.chmod(0o640)
    save_architecture(Settings(home=tmp_path), "cnn", {"epochs": 2, "patience": 1})
    assert path.read_text().startswith("# Ours.\nkeep_models = 2  # Limited disk space.\n")
    expected = {"keep_models": 2, "architecture": "cnn", "training": {"epochs": 2, "patience": 1}}
    assert tomllib.loads(path.read_text()) == expected
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ([], "Too few labels"),
        (["--architecture", "lstm-huge"], "lstm-small"),
        (["--architecture", "tfidf", "--set", "epochs=2"], "epochs"),
        (["--set", "epochs"], "NAME=VALUE"),
        (["--plot", "plot.html"], ".png"),
        (["--plot", "absent/plot.png"], "does not exist"),
    ],
)
def test_invalid_usage_is_rejected_before_training(cli, flags, expected_message):
    assert expected_message in cli("compare", *flags, status=2).err
