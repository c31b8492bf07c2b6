"""Converts the ways in which exports spell a language to ISO 639-1 codes."""

import re
from functools import cache

from nightscore.sources.vocabulary.folding import fold_words

# English and native names, ISO 639-2 codes, obsolete codes, and Steam's own names.
_SPELLINGS = {
    "ar": "arabic العربية ara",
    "bg": "bulgarian български bul",
    "cs": "czech čeština ces cze",
    "da": "danish dansk dan",
    "de": "german deutsch deu ger",
    "el": "greek ελληνικά ell gre",
    "en": "english englisch anglais inglés eng",
    "es": "spanish español spa latam",
    "fa": "persian farsi فارسی fas per",
    "fi": "finnish suomi fin",
    "fr": "french français fra fre",
    "he": "hebrew עברית heb iw",
    "hi": "hindi hin",
    "hu": "hungarian magyar hun",
    "id": "indonesian indonesia ind in",
    "it": "italian italiano ita",
    "ja": "japanese 日本語 jpn jp",
    "ko": "korean 한국어 kor koreana",
    "ms": "malay melayu msa",
    "nl": "dutch nederlands nld dut",
    "no": "norwegian norsk nor",
    "pl": "polish polski pol",
    "pt": "portuguese português por brazilian",
    "ro": "romanian română ron rum",
    "ru": "russian русский rus",
    "sv": "swedish svenska swe",
    "th": "thai tha",
    "tr": "turkish türkçe tur",
    "uk": "ukrainian українська ukr",
    "vi": "vietnamese việt vie",
    "zh": "chinese 中文 简体中文 繁體中文 zho chi schinese tchinese",
}


@cache
def _index_spellings() -> dict[str, str]:
    return {fold_words(name): code for code, names in _SPELLINGS.items() for name in names.split()}


def parse_language(text: str) -> str | None:
    """Return the ISO 639-1 code for a value such as "pt-BR", "deu" or "English", or None."""
    codes = _index_spellings()
    if tag := re.fullmatch(r"([a-z]{2})([_-]\w+)*", text.lower(), re.ASCII):
        return codes.get(tag[1], tag[1])
    words = fold_words(text).split()
    return next((codes[word] for word in words[:2] if len(word) > 2 and word in codes), None)
