"""Narrowing the fleet and other lists to what a reader asked for."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from fastapi import Depends, Query

from evinet.assets import name_key
from evinet.fleet.states import AssetState

Item = TypeVar("Item")


def searched(items: Iterable[Item], search: str, texts: Callable[[Item], Sequence[str]]) -> list[Item]:
    """The items whose `texts` hold every word of the search, the closest first and otherwise in order.

    So "T1" finds T1, then "Harbour T1", and only then T10 and T11.
    """
    if not (words := search.casefold().split()):
        return list(items)
    whole_words = [re.compile(rf"(?<!\w){re.escape(word)}(?!\w)") for word in words]
    found = []
    for item in items:
        own = texts(item)
        text = " ".join(own).casefold()
        is_exact = name_key(search) in map(name_key, own)
        if is_exact or all(word in text for word in words):
            found.append((not is_exact, sum(not word.search(text) for word in whole_words), item))
    return [item for *_, item in sorted(found, key=lambda each: each[:2])]


def condition_of(state: AssetState) -> str:
    """One of `CONDITIONS`, or "unknown"."""
    return state.line.condition_name.removesuffix("?")


@dataclass(frozen=True)
class FleetChoice:
    """The filters that the fleet page, its exports and the API share."""

    site: Annotated[str, Query(pattern=r"^[A-Za-z0-9._-]*$", description="Only this site.")] = ""
    substation: Annotated[str, Query(description="Only this substation.")] = ""
    search: Annotated[str, Query(max_length=200, description="Words of its name or substation.")] = ""
    condition: Annotated[
        Literal["", "act", "investigate", "watch", "unknown", "normal"], Query(description="Only these.")
    ] = ""
    overdue: Annotated[bool, Query(description="Only those overdue for a sample.")] = False

    def by_place(self, states: Iterable[AssetState]) -> list[AssetState]:
        """Narrowed by site, substation and search."""
        here = (
            state
            for state in states
            if self.site in ("", state.entry.site) and self.substation in ("", state.entry.asset.substation)
        )
        return searched(here, self.search, _texts)

    def by_need(self, states: Iterable[AssetState]) -> list[AssetState]:
        """Narrowed by condition and by whether a sample is overdue."""
        return [
            s for s in states if self.condition in ("", condition_of(s)) and s.line.overdue >= self.overdue
        ]

    def of(self, states: Iterable[AssetState]) -> list[AssetState]:
        return self.by_need(self.by_place(states))


def _texts(state: AssetState) -> list[str]:
    asset = state.entry.asset
    return [asset.display_name, asset.id, asset.substation, state.entry.site]


Chosen = Annotated[FleetChoice, Depends()]
