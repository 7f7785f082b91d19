"""Searching a list by the words in its rows' names."""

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
