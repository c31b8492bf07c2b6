"""Reads and validates topics.yml."""

import re
from pathlib import Path

import yaml

from nightscore.errors import InputError
from nightscore.sentiment import TOPICS

_MAX_TOPICS, _MAX_PHRASES, _MAX_LENGTH = 200, 500, 100

type Definitions = dict[str, list[str]]


class _TopicsLoader(yaml.BaseLoader):
    """Reads every scalar as text, so that `no` and `4.20` stay phrases, and refuses equal keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:  # type: ignore[type-arg]
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError("a topic is defined twice")
        return mapping


def read_definitions(path: Path) -> Definitions:
    """Return the phrases of each topic in a topics.yml, or raise InputError."""
    try:
        document = yaml.load(path.read_bytes(), _TopicsLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if isinstance(document, dict) and isinstance(document.get("topics"), dict):
        document = document.pop("topics") | document
    if not isinstance(document, dict) or len(document) > _MAX_TOPICS:
        raise InputError(
            f"{path} must map at most {_MAX_TOPICS} topic names to lists of phrases, as in "
            "`login: [log in, password]`."
        )
    definitions: Definitions = {}
    for name, value in document.items():
        topic = name.lower() if name.lower() in TOPICS else name.strip()
        # A label sheet separates topics with these characters, and uses "none" for no topic.
        if not 0 < len(topic) <= _MAX_LENGTH or re.search(r"(?i)[,;\0]|^none$", topic):
            raise InputError(
                f"The topic name {name!r} in {path} must have 1 to {_MAX_LENGTH} characters and "
                "no comma or semicolon, and must not be `none`."
            )
        if topic.casefold() in map(str.casefold, definitions):
            raise InputError(f"Cannot read {path}: the topic {name!r} is defined twice")
        phrases = [value] if isinstance(value, str) else value
        if not (
            isinstance(phrases, list)
            and 0 < len(phrases) <= _MAX_PHRASES
            and all(map(_is_valid_phrase, phrases))
        ):
            raise InputError(
                f"The topic {name!r} in {path} must have a list of 1 to {_MAX_PHRASES} phrases, "
                f"each of 1 to {_MAX_LENGTH} characters."
            )
        definitions[topic] = sorted({phrase.strip() for phrase in phrases})
    return definitions


def _is_valid_phrase(phrase: object) -> bool:
    return (
        isinstance(phrase, str)
        and "\0" not in phrase
        and 0 < len(phrase.replace("*", " ").strip()) <= _MAX_LENGTH
    )
