"""A JSON Schema check for the keywords that the OpenAPI document uses. Any other keyword is an error."""

import re

TYPES = {
    "object": [dict],
    "array": [list],
    "string": [str],
    "integer": [int],
    "number": [int, float],
    "boolean": [bool],
    "null": [type(None)],
}
NOTES = {"title", "description", "default", "format", "contentEncoding"}


def is_valid(value, schema, document):
    def fits(item, inner):
        return inner if isinstance(inner, bool) else is_valid(item, inner, document)

    def of_type(names):
        return any(type(value) in TYPES[name] for name in ([names] if isinstance(names, str) else names))

    named = schema.get("properties", {})
    # Each keyword has the type of value that it applies to, and its test.
    keywords = {
        "$ref": (object, lambda to: fits(value, document["components"]["schemas"][to.rpartition("/")[2]])),
        "type": (object, of_type),
        "enum": (object, lambda values: value in values),
        "anyOf": (object, lambda cases: any(fits(value, case) for case in cases)),
        "oneOf": (object, lambda cases: sum(fits(value, case) for case in cases) == 1),
        "minimum": (int | float, lambda low: value >= low),
        "maximum": (int | float, lambda high: value <= high),
        "pattern": (str, lambda pattern: re.search(pattern, value)),
        "maxLength": (str, lambda count: len(value) <= count),
        "items": (list, lambda inner: all(fits(item, inner) for item in value)),
        "prefixItems": (list, lambda inners: all(map(fits, value, inners))),
        "minItems": (list, lambda count: len(value) >= count),
        "maxItems": (list, lambda count: len(value) <= count),
        "required": (dict, lambda names: value.keys() >= set(names)),
        "properties": (dict, lambda _: all(fits(value[name], named[name]) for name in value.keys() & named)),
        "additionalProperties": (dict, lambda inner: all(fits(value[name], inner) for name in value.keys() - named)),
    }
    used = [(*keywords[keyword], argument) for keyword, argument in schema.items() if keyword not in NOTES]
    return all(test(argument) for kind, test, argument in used if isinstance(value, kind))
