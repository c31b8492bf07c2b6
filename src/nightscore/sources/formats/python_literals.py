"""Parses the text that Python prints for a dict, without evaluating it."""

import ast
import re
import warnings
from datetime import datetime

from nightscore.sources.limits import MAX_REVIEW_BYTES

# The syntax tree takes about a hundred times the memory of its source.
_MAX_LITERAL_LENGTH = 2 * MAX_REVIEW_BYTES


def starts_with_python_dict(text: str) -> bool:
    """Return whether `text` starts with a dict, or a list of dicts, with a single-quoted key."""
    return bool(re.match(r"\s*\[?\s*\{\s*u?'[^'\n]*'\s*:", text))


def parse_python_literal(text: str) -> object:
    """Return the value of `text` as the JSON reader would: with numbers and dates as strings.

    Raises:
        ValueError: `text` is not a literal, or is too long.
    """
    if len(text) > _MAX_LITERAL_LENGTH:
        raise ValueError("The literal is too long.")
    try:
        # An invalid escape sequence would print a warning that quotes the review.
        with warnings.catch_warnings(action="ignore"):
            return _convert_node(ast.parse(text, mode="eval").body)
    except SyntaxError, MemoryError, TypeError, OverflowError:
        raise ValueError("The text is not a Python literal.") from None


def _convert_node(node: ast.expr | None) -> object:
    match node:
        case ast.Constant(value=str() | bool() | None as value):
            return value
        case ast.Constant(value=int() | float()) | ast.UnaryOp(operand=ast.Constant()):
            return str(ast.literal_eval(node))
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(_convert_node(key)): _convert_node(item) for key, item in pairs}
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_convert_node(item) for item in items]
        case ast.Name(id="nan" | "NaT"):
            return None
        case ast.Call(func=ast.Attribute(attr="datetime"), args=arguments, keywords=[]):
            return datetime(*map(ast.literal_eval, arguments)).isoformat()
    raise ValueError("The expression is not a literal.")
