"""When two spellings are one name, and how names are listed in messages."""

import re
import unicodedata
from collections.abc import Iterable

_IGNORED = re.compile(r"[\s_\-\u2010-\u2015\u200b\ufeff]+")
_MOST_LISTED = 40


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, `_` and `-`."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name).casefold()) or name


def listed(names: Iterable[str], most: int = _MOST_LISTED) -> str:
    """The names with commas between them, cut short if there are many."""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")
