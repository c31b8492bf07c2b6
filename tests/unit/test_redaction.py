import pytest

from nightscore.redaction import has_secret, mask_secrets, redact_url


@pytest.mark.parametrize(
    "url",
    [
        "https://hunter2@host/a.csv",
        "HTTPS://hunter2:@host/a.csv",
        "webdav+https://hunter2@host/a.csv",
        "https://ann:hunter2@[::1]:8080/a.csv",
        *(f"ftp://ann:hunter2{character}hunter2@host/a.csv" for character in "/?#@:"),
        "ftp://ann:hunter2::hunter2@host/a.csv",
        "https://host/a.csv?hunter2",
        "https://host/a.csv?hunter2==",
        "https://host/a.csv?format=csv&k=hunter2",
        "https://host/a.csv?format=csv;sig=hunter2",
        "https://host/a.csv?file=https%3A%2F%2Fhost%3Fsig%3Dhunter2",
        "https://host/a.csv#hunter2",
        "https://host/a.csv;jsessionid=hunter2",
        "s3://bucket/a.csv?X-Amz-Signature=hunter2",
        "s3://bucket/a.csv#token=hunter2",
        "simplecache::https://hunter2@host/a.csv",
        "zip://*.csv::simplecache::https://host/a.zip?hunter2",
        "zip://ann:hunter2@a.csv::s3://bucket/a.zip",
    ],
)
def test_secret_is_detected_and_removed(url):
    assert has_secret(url)
    assert "hunter2" not in redact_url(url) + mask_secrets(url)


@pytest.mark.parametrize(
    "path",
    [
        "/data/what?token=1.csv",
        "https://host/a.csv?format=csv",
        "https://host/d/1/export?format=csv&gid=0#gid=0",
        "https://host/a?start_date=2026-01-01&per_page=100&raw",
        "https://[::1]:8080/ann@shop.csv",
        "sftp://ann@host/a.csv",
        "s3://bucket/day-?/lang=en/#1.csv",
        "zip://[ab].csv::https://host/a.zip?dl=1",
    ],
)
def test_public_path_is_unchanged(path):
    assert not has_secret(path)
    assert mask_secrets(path) == path


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("sftp://ann:p@ss/w?rd@host:22/a.csv", "sftp://host:22/a.csv"),
        ("https://token@host/a.csv?secret", "https://host/a.csv"),
        ("https://host:8080/a.csv?key=a/b&to=c@d", "https://host:8080/a.csv"),
        ("memory://bucket/ann@shop/day?.csv", "memory://bucket/ann@shop/day?.csv"),
    ],
)
def test_redact_url_removes_credentials_and_query(url, expected):
    assert redact_url(url) == expected
