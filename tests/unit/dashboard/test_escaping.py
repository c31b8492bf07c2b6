from nightscore.dashboard.components.escaping import Highlight, format_text, highlight_passages
from nightscore.results.scoring import PassageContribution


def test_highlighting_escapes_markup_and_skips_weak_passages():
    passages = [
        PassageContribution(text="<b>Bad</b>", push=-2.0, start=0, end=10),
        PassageContribution(text="ok", push=0.1, start=11, end=13),
    ]
    html = highlight_passages("<b>Bad</b> ok", passages)
    assert html.count("<mark") == 1
    assert "&lt;b&gt;Bad&lt;/b&gt;</mark> ok" in html


def test_last_overlapping_highlight_shows():
    html = format_text("abcd", [Highlight(0, 3, "negative", '"<'), Highlight(1, 2, "match")])
    assert html.count('<mark class="ns-negative" title="&quot;&lt;">') == 2
    assert 'class="ns-match" title="">b</mark>' in html
