"""What the OpenAPI description says beyond the routes' own types: the refusals, which all have one form."""

from typing import Any

REFUSALS = {
    400: "The input cannot be used.",
    401: "There is no valid token or session.",
    403: "Your role does not allow it, or a session's CSRF token is missing.",
    404: "It does not exist, or belongs to another department.",
    409: "It has moved on: a finished upload, an ended job, a resolved conflict or a newer decision.",
    413: "The body is past a limit.",
    422: "The request does not fit the schema.",
    429: "You have made too many requests in this minute. Retry-After gives the seconds to wait.",
}
_OF_CHANGES = (409, 413)
_REFUSAL = {
    "title": "Refusal",
    "type": "object",
    "properties": {"detail": {"type": "string", "description": "One sentence that names the cause."}},
    "required": ["detail"],
}


def add_refusals(description: dict[str, Any]) -> None:
    description["components"]["schemas"]["Refusal"] = _REFUSAL
    for operations in description["paths"].values():
        for method, operation in operations.items():
            for status, meaning in REFUSALS.items():
                if method != "get" or status not in _OF_CHANGES:
                    operation["responses"].setdefault(status, refusal(meaning))


def refusal(meaning: str) -> dict[str, Any]:
    return {
        "description": meaning,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}},
    }


def answers(*media_types: str) -> dict[str, Any]:
    """`openapi_extra` for a route that answers with a file."""
    return {"responses": {200: {"content": {media_type: {} for media_type in media_types}}}}


def takes(media_type: str, *, required: bool = True) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its body itself."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}}}
    return {"requestBody": {"content": content, "required": required}}
