"""Every method treats a path or a reading flag as `ingest` does."""

import pandas as pd
import pytest

from helpers.support import write_csv
from nightscore import InputError

ROWS = [("Excellent, I love it", "positive"), ("Terrible, I hate it", "negative")]


def test_paths_expand_the_home_directory(client, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_csv(tmp_path / "in.csv", "id,review", [("a", "Works well")])
    (tmp_path / "ids.txt").write_text("a\n")
    client.ingest("~/in.csv")
    client.export("~/reviews.csv")
    client.export_rejects("~/rejects.csv")
    client.export_labels("~/labels.csv")
    client.write_report(client.get_report(), "~/report.md")
    client.backup("~/all.backup")
    version = client.export_model("~/model.zip")

    names = {"reviews.csv", "rejects.csv", "labels.csv", "report.md", "all.backup", "model.zip"}
    assert {path.name for path in tmp_path.iterdir()} >= names
    assert client.import_model("~/model.zip") == version
    assert client.erase(ids_from="~/ids.txt", dry_run=True).erased == 1
    with pytest.raises(InputError, match="empty"):
        client.restore("~/all.backup")


def test_tilde_that_names_no_user_is_part_of_the_file_name(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client.predict_file(write_csv(tmp_path / "in.csv", "review,label", ROWS), "~scores.csv")
    assert (tmp_path / "~scores.csv").exists()


def test_path_of_another_type_raises_input_error(client):
    with pytest.raises(InputError, match="Invalid `path`"):
        client.export(None)


def test_reading_flag_takes_a_column_position(client, tmp_path):
    path = write_csv(tmp_path / "in.csv", "review,label", ROWS)
    assert client.evaluate(path, text=1, label=2).accuracy == 1
    assert client.predict_file(path, tmp_path / "out.csv", text=1).rows == 2


@pytest.mark.parametrize("method_name", ["ingest", "evaluate", "compare"])
def test_unknown_reading_flag_raises_input_error(client, tmp_path, method_name):
    path = write_csv(tmp_path / "in.csv", "review,label", ROWS)
    with pytest.raises(InputError, match="Invalid reading option txet"):
        getattr(client, method_name)(path, txet="review")


def test_series_is_ingested_as_texts(client):
    assert client.ingest(pd.Series([text for text, _ in ROWS])).ingest.new == 2


def test_column_names_of_a_dataframe_are_not_taken_for_paths(client):
    frame = pd.DataFrame({"review": ["Works well"]})
    with pytest.raises(InputError, match="Received DataFrame"):
        client.run(frame)
    with pytest.raises(InputError, match="Received DataFrame"):
        client.add_source("shop", frame)
