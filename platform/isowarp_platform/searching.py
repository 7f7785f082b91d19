"""Narrowing a list by the words in its rows' names, and by the filters that were set."""

from django.db.models import Q

MOST_WORDS = 20


def matching_words(search: str, *fields: str) -> Q:
    """Every word must occur in one of the fields."""
    wanted = Q()
    for word in search.replace("\0", " ").split()[:MOST_WORDS]:
        # SQLite ignores case only in ASCII, so a word is also tried with the capital that it is likely to have.
        lookups = [(f"{field}__icontains", spelling) for field in fields for spelling in (word, word.title())]
        wanted &= Q(*lookups, _connector=Q.OR)
    return wanted


def equal_to(**wanted: object) -> Q:
    """A filter that was left empty asks for nothing."""
    return Q(**{field: value for field, value in wanted.items() if value})
