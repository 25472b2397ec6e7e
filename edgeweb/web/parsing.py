"""Reads a request's JSON into values that every database can store."""

import json
import math
import re
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser

# PostgreSQL stores neither NUL nor half a surrogate pair, and a model's names or a crash's output can hold both.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class StorableJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return _storable(json.loads(request.body))


def _storable(value: Any) -> Any:
    match value:
        case str():
            # One byte, as the sender counted it, so that log offsets stay true.
            return _UNSTORABLE.sub("?", value)
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {_storable(key): _storable(item) for key, item in value.items()}
        case float() if not math.isfinite(value):
            raise ValueError("JSON has no NaN and no infinity")
    return value
