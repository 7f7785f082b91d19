"""Decisions, for tests that are about what follows from them."""

from isowarp_platform.reviews.services import decide


def rule(site, result, verdict, user=None, **terms):
    """Supersede whatever stands."""
    standing = result.decisions.first()
    said = {"verdict": verdict, "comment": "Seen.", "supersedes": standing and standing.id}
    return decide(user=user or site.reviewer, result=result, **said, **terms)
