"""Reads JSON files, with errors that name the file."""

import json
from pathlib import Path
from typing import Any

from mmhand.annotations.spreadsheets import open_text
from mmhand.errors import InputError

MAX_JSON_BYTES = 2**31


def read_json(path: Path) -> Any:
    with open_text(path) as file:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{path}: is past the limit of {MAX_JSON_BYTES} bytes")
        text = file.read()
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: is nested too deeply, or holds too long a number") from None


def describe(error: Exception) -> str:
    """The cause to report when a JSON entry is not what its format promises."""
    if isinstance(error, KeyError):
        return f"has no {error}"
    if isinstance(error, ValueError):
        return str(error)
    if "NoneType" in str(error):
        return "has null where a value is needed"
    return f"is malformed ({error})"


# What reading a field of the wrong type or shape raises.
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError)
