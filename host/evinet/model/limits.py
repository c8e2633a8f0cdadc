"""Refusing a model that would not fit a node."""

from collections.abc import Sequence

from evinet.errors import EvinetError
from evinet.model.views import View

# The kernel's work array and its words have room for this much.
MAX_CLASSES = 10
MAX_FEATURES = 16
MAX_TERMS = 7
MAX_PROTOTYPES = 127

MAX_VIEWS = 40
MAX_NAME_CHARACTERS = 80


def check_count(what: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise EvinetError(f"a model for a node has {least:,} to {most:,} {what}, and this one has {count:,}")


def check_names(classes: Sequence[str], features: Sequence[str]) -> None:
    check_count("classes", len(classes), 2, MAX_CLASSES)
    check_count("features", len(features), 1, MAX_FEATURES)
    for names in (classes, features):
        for name in names:
            if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME_CHARACTERS):
                raise EvinetError(
                    f"a name has 1 to {MAX_NAME_CHARACTERS} printable characters; got {name!r:.99}"
                )
            if names.count(name) > 1:
                raise EvinetError(f"the name {name!r} stands twice in the model")


def check_views(views: Sequence[View]) -> None:
    check_count("views", len(views), 1, MAX_VIEWS)
    for view in views:
        check_count("prototypes in a view", len(view.radius), 1, MAX_PROTOTYPES)
        check_count("terms in a view", view.centres.shape[1], 1, MAX_TERMS)
