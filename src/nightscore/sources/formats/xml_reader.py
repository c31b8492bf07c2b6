"""Reads XML feeds, by converting their elements to the objects that the JSON reader searches."""

import re
from collections import defaultdict
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from nightscore.errors import InputError
from nightscore.sources import limits
from nightscore.sources.files.encoding import TextStream
from nightscore.sources.formats.csv_dialect import SUPPORTED_FORMATS_HINT
from nightscore.sources.formats.json_records import (
    NestingDepthError,
    batch_records,
    extract_records,
)
from nightscore.sources.raw_table import RawTable
from nightscore.sources.schema import sanitize_text

_DOCUMENT_TAGS = ("html", "svg", "workbook", "document", "worddocument")
# An element with one of these names is a list item even if it has no siblings.
_ITEM_TAGS = ("entry", "item", "row", "record")


def read_xml(text: TextStream) -> RawTable:
    """Open an XML document as a raw table, with one row for each review."""
    root = _parse_document(text)
    tag = _get_local_name(root.tag)
    if tag in _DOCUMENT_TAGS:
        raise InputError(f"the file is a document or web page. {SUPPORTED_FORMATS_HINT}")
    try:
        content = _convert_element(root, depth=1)
        # The title of a feed does not name a product.
        for feed in (content, content.get("channel")):
            if tag in ("feed", "rss") and isinstance(feed, dict):
                feed.pop("title", None)
        is_empty_list = tag == "reviews" and not len(root)
        records = [] if is_empty_list else extract_records({tag: content}, is_whole_file=True)
    except NestingDepthError:
        raise InputError(
            f"the XML is nested deeper than the limit of {limits.MAX_NESTING_DEPTH} levels."
        ) from None
    batches = batch_records(enumerate(records or (), 1))
    return RawTable("xml", batches, encoding=text.encoding, has_fixed_columns=False)


def _parse_document(text: TextStream) -> Element:
    def refuse_entity(*arguments: object) -> None:
        raise InputError("the XML declares or uses an entity, which is not supported. Remove it.")

    # Without a handler for them, expat loads no external entity or DTD.
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    document = text.read(limits.MAX_JSON_OBJECT_SIZE + 1)
    if (
        len(document) > limits.MAX_JSON_OBJECT_SIZE
        or document.count("<") > limits.MAX_JSON_OBJECT_VALUES
    ):
        raise InputError(
            f"the XML exceeds the limit of {limits.MAX_JSON_OBJECT_SIZE // limits.MB} MB or "
            f"{limits.MAX_JSON_OBJECT_VALUES:,} tags. Split it into several files."
        )
    content = document.lstrip()
    try:
        parser.Parse(sanitize_text(content), True)
    except expat.ExpatError as error:
        line_number = error.lineno + document.count("\n", 0, len(document) - len(content))
        raise InputError(f"the XML is invalid or truncated on line {line_number}.") from None
    return builder.close()


def _get_local_name(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _get_attributes(element: Element) -> dict[str, Any]:
    return {name: value for name, value in element.items() if not re.match("xmlns|xsi:", name)}


def _is_leaf(element: Element) -> bool:
    """Return whether `element` is a value. Markup inside text, such as <br/>, is part of it."""
    texts = (element.text, *(child.tail for child in element))
    return not len(element) or any(text and not text.isspace() for text in texts)


def _get_text(element: Element) -> str:
    return " ".join(filter(None, map(str.strip, element.itertext())))


def _convert_element(element: Element, depth: int) -> dict[str, Any]:
    """Return the attributes and children of `element`. A leaf's attributes become its siblings."""
    if depth > limits.MAX_NESTING_DEPTH:
        raise NestingDepthError
    members = _get_attributes(element)
    if _is_leaf(element):
        return members | ({"text": text} if (text := _get_text(element)) else {})
    children_by_tag = defaultdict(list)
    for child in element:
        children_by_tag[child.tag].append(child)
    for tag, children in children_by_tag.items():
        first, name = children[0], _get_local_name(tag)
        is_item = name in _ITEM_TAGS or (name == "review" and len(children_by_tag) == 1)
        has_text_only = all(_is_leaf(child) and _get_text(child) for child in children)
        if is_item or (len(children) > 1 and (name == "review" or not has_text_only)):
            members[tag] = [_convert_element(child, depth + 1) for child in children]
        elif name == "reviews" and not len(first) and not _get_text(first):
            members[tag] = []
        elif has_text_only:
            # Atom repeats the content as HTML.
            plain = [child for child in children if child.get("type") != "html"] or children
            members[tag] = "\n".join(map(_get_text, plain))
            members |= {f"{tag}.{key}": value for key, value in _get_attributes(first).items()}
        else:
            members[tag] = _convert_element(first, depth + 1) or None
    return members
