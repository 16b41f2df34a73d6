"""Search the workspace by BM25. Blockers come first, and stale text last."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

import attrs

from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.ops.context.model import Hit, SearchHits
from port.ops.context.search_corpus import HIT_BYTES, Document, corpus_of, port_hit
from port.ops.context.state import states_of
from port.ops.context.text import clip, terms
from port.ops.context.topics import prose_gaps
from port.ops.context.verdict import blocked, unsettled
from port.ops.support.declare import context_tool
from port.workspace.port_toml import Workspace

Sought = Literal["blocker", "lane", "fact", "artifact", "note"]
_MOST_TERMS = 32
_LEADING = 3  # ports, and then blockers, that stand before everything else
_WEIGHTS = {"blocker": 2, "port": 2, "lane": 1.5, "fact": 1.5, "note": 1, "artifact": 0.5}
_K, _B = 1.2, 0.5  # BM25's saturation, and how much it holds length against a text
_NO_MATCH = Gap("text that uses other words", "nothing matched, which proves nothing")


@context_tool("hits")
def context_search(
    workspace: Workspace, query: str, *, kind: Sought | None = None
) -> Result[SearchHits]:
    """Search the workspace by words. Current blockers come first; stale text is labelled."""
    wanted = list(dict.fromkeys(terms(query[:1000])))[:_MOST_TERMS]
    if not wanted:
        raise ArgumentError("the query has no word to look for", "Give a few particular words.")
    corpus = corpus_of(workspace)
    ranked = _ranked([one for one in corpus if kind in (None, one.hit.kind)], wanted)
    # Whatever matched, the reader learns that its port is blocked; or any, if it has none.
    states = {state.port: state for state in states_of(workspace)}
    ports = dict.fromkeys(port for one in ranked for port in one.ports) or states
    stuck = [states[port] for port in ports if states[port].blockers]
    leading = [port_hit(state) for state in stuck[:_LEADING] if kind in (None, "blocker")]
    matched = list(_one_for_each_note(ranked))
    leading += [hit for hit in matched if hit.kind == "blocker" and hit not in leading][:_LEADING]
    rest = (hit for hit in matched if hit not in leading)
    hits = [*leading, *sorted(rest, key=lambda hit: hit.standing == "stale")]
    record = SearchHits(
        dict(Counter(hit.kind for hit in hits)),
        Listing(len(hits), lambda number: _excerpt(hits[number], wanted)),
    )
    scope = "a search of the ports' records, the facts, the notes and the names of artifacts"
    every = list(states.values())
    gaps = (*unsettled(every), *prose_gaps(workspace), *(() if matched else (_NO_MATCH,)))
    return conclude(record, (*blocked(every), *_staleness(hits)), Coverage(scope, (), gaps), {})


def _ranked(corpus: Sequence[Document], wanted: Collection[str]) -> list[Document]:
    """By BM25. A text must have half as many of the terms as the best one, unless it blocks."""
    found = [(one, has) for one in corpus if (has := one.terms.keys() & wanted)]
    holders = Counter(term for _, has in found for term in has)
    rarity = {term: math.log(1 + len(corpus) / count) for term, count in holders.items()}
    usual = sum(one.terms.total() for one, _ in found) / max(len(found), 1)
    least = max((len(has) for _, has in found), default=0) / 2

    def score(one: Document, has: Collection[str]) -> float:
        damping = _K * (1 - _B + _B * one.terms.total() / usual)
        each = (rarity[term] * one.terms[term] / (one.terms[term] + damping) for term in has)
        return math.fsum(each) * _WEIGHTS[one.hit.kind]

    kept = (pair for pair in found if len(pair[1]) >= least or pair[0].hit.kind == "blocker")
    return [one for one, _ in sorted(kept, key=lambda pair: -score(*pair))]


def _one_for_each_note(ranked: Sequence[Document]) -> Iterator[Hit]:
    seen = set()
    for hit in (one.hit for one in ranked):
        if hit.kind != "note" or hit.id not in seen:
            seen.add(hit.id)
            yield hit


def _excerpt(hit: Hit, wanted: Collection[str]) -> Hit:
    """From a little before the first word that matched."""
    if hit.kind not in ("note", "fact"):
        return hit
    words = (word for word in re.finditer(r"\S+", hit.text) if set(terms(word[0])) & {*wanted})
    first = next((word.start() for word in words), 0)
    start = hit.text.rfind(" ", 0, first - HIT_BYTES // 4) + 1 if first > HIT_BYTES // 2 else 0
    return attrs.evolve(hit, text=clip("..." * bool(start) + hit.text[start:], HIT_BYTES))


def _staleness(hits: Sequence[Hit]) -> Iterator[Finding]:
    if stale := [hit.id for hit in hits if hit.standing == "stale"]:
        message = f"{counted(len(stale), 'match is', 'matches are')} stale, and listed last."
        yield Finding("stale_matches", "warning", some(stale, 2), message, "Do not rely on them.")
