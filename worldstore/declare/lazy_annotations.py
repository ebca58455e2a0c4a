"""From Python 3.14, annotations are evaluated on demand. Here a name not yet defined is left as a forward reference."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    import annotationlib


def annotations_in(class_body: dict[str, Any]) -> dict[str, Any]:
    """Call this before the class exists. Afterwards, the annotation in `bytes: bytes` would be the field's own slot."""
    if sys.version_info >= (3, 14) and (annotate := annotationlib.get_annotate_from_class_namespace(class_body)):
        return annotationlib.call_annotate_function(annotate, annotationlib.Format.FORWARDREF)
    return dict(class_body.get("__annotations__", {}))


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)
