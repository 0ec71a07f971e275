"""The prices of tokens. Every model gets one, so that none escapes the dollar caps."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache, partial

from genai_prices import Usage, calc_price, types

from orchestrator.core.session import Spec
from orchestrator.core.settings import FILE, Price, Settings
from orchestrator.store.ledger import INPUT_KINDS, NANO, TOKEN_KINDS, Cost
from workers.agent.providers import provider as current_provider
from workers.step.policy import FleetPolicy

PROVIDERS = ("anthropic", "aws", "openrouter", None)
"""The providers whose price lists are searched, in order. With None, genai-prices goes by the model's name."""
CACHE_WRITE_FACTOR = 1.25
"""What Claude's models charge for writing to the cache, as a multiple of their price for input."""
_WORKERS = "GREENLOOP_PRICES on the workers"
_DECORATION = re.compile(
    r"""
    ^.*/                                          # a route: openrouter/anthropic/
    | (^|(?<=/))([a-z-]+\.)+                      # Bedrock's region and maker: us.anthropic.
    | [-@]20\d\d-?(0\d|1[0-2])-?[0-3]\d(?!\d)     # a date
    | -v\d+(:\d+$|(?=@))                          # Bedrock's and Vertex's revision
    | (?<=\d)-v1$
    | ([-@]latest|@default|@)$
    """,
    re.VERBOSE,
)
"""The parts of a name that leave it the same model."""

Rates = Callable[[Mapping[str, int]], Decimal]
"""A function from token counts to dollars."""


@dataclass(frozen=True)
class Tariff:
    """The price of one model. A call is counted at the highest of the `rates`."""

    rates: tuple[Rates, ...]
    is_a_guess: bool = False
    notice: str = ""
    """A warning for the user, if the price is not the one that they would expect."""

    def cost(self, usage: Mapping[str, int]) -> Cost:
        counts = {kind: usage.get(kind, 0) for kind in TOKEN_KINDS}
        return Cost(int(max(rates(counts) for rates in self.rates) * NANO), sum(counts.values()))

    def most(self, input_tokens: int, output_tokens: int) -> Cost:
        """The highest cost of a call of this size, whichever kind its input tokens turn out to be."""
        costs = (self.cost({kind: input_tokens, "output_tokens": output_tokens}) for kind in INPUT_KINDS)
        return max(costs, key=lambda cost: cost.nanodollars)


def tariff(model: str, settings: Settings, spec: Spec, policy: FleetPolicy) -> Tariff:
    """Finds a model's price.

    A repository's price holds for its own caps. Where the worker has a cap too, it cannot undercut the worker's.
    """
    id = current_provider().id_of(model)
    own, workers = (table.get(model) or table.get(id) for table in (settings.prices, policy.prices))
    given = (partial(_at, own),) if own else ()
    known = partial(_at, workers) if workers else _listed(id)
    if known and not workers and (premium := current_provider().premium(id)) != 1:
        known = partial(_times, premium, known)
    may_lower = not policy.caps_dollars(spec) or (known is None and policy.serves_one_person(spec))
    if given and may_lower:
        return Tariff(given)
    if known:
        if given and any(given[0](_of(kind)) < known(_of(kind)) for kind in ("input_tokens", "output_tokens")):
            why = f"[prices] in {FILE} cannot lower it beneath a worker's own cap, but {_WORKERS} can."
            return Tariff((known, *given), notice=f'"{model}" is counted at {_describe(known)}. {why}')
        return Tariff((known, *given))
    name, dearest = _dearest()
    guesses = [(f"the dearest current Claude model, {name}", dearest)]
    guesses += [(f"{entry.id}, which its name resembles", rates) for _, entry, rates in _matches(id)]
    like, dearest = max(guesses, key=lambda each: each[1](_of(*TOKEN_KINDS)))
    where = f'[prices."{model}"] in {FILE}' if may_lower else _WORKERS
    notice = (
        f'"{model}" has no known price, so it is counted as {like}: {_describe(dearest)}. Give its price with {where}.'
    )
    return Tariff((dearest, *given), is_a_guess=True, notice=notice)


def _at(price: Price, usage: Mapping[str, int]) -> Decimal:
    rates = {
        "input_tokens": price.input,
        "output_tokens": price.output,
        "cache_read_tokens": price.input if price.cache_read is None else price.cache_read,
        "cache_write_tokens": price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write,
    }
    return sum((Decimal(str(rate)) * usage[kind] for kind, rate in rates.items()), Decimal()) / 1_000_000


def _times(factor: Decimal, rates: Rates, usage: Mapping[str, int]) -> Decimal:
    return factor * rates(usage)


@lru_cache(maxsize=1000)
def _listed(model: str) -> Rates | None:
    """The list price of this very model. The lists match by prefix, which would also take in a dearer variant."""
    for name, entry, rates in _matches(model):
        if _bare(name) in map(_bare, (entry.id, *_names_in(entry.match, name))):
            return rates
    return None


@lru_cache(maxsize=1000)
def _matches(model: str) -> list[tuple[str, types.ModelInfo, Rates]]:
    """The entries of the price lists that match a spelling of the name, each after that spelling."""
    found: list[tuple[str, types.ModelInfo, Rates]] = []
    for name in _spellings(model.lower()):
        for provider in PROVIDERS:
            with suppress(LookupError):
                priced = calc_price(Usage(output_tokens=1000), name, provider_id=provider)
                # A list also has models whose price it does not know, and gives those as 0.
                if priced.total_price or name.endswith(":free"):
                    found.append((name, priced.model, partial(_from_list, name, provider)))
    return found


def _names_in(clause: types.MatchLogic, name: str) -> Iterator[str]:
    """The names that an entry's rule spells out, and `name` if a pattern of the rule covers all of it."""
    match clause:
        case types.ClauseOr(parts) | types.ClauseAnd(parts):
            for part in parts:
                yield from _names_in(part, name)
        case types.ClauseRegex(pattern):
            if re.fullmatch(pattern, name):
                yield name
        case (
            types.ClauseEquals(text)
            | types.ClauseStartsWith(text)
            | types.ClauseEndsWith(text)
            | types.ClauseContains(text)
        ):
            yield text


def _bare(name: str) -> str:
    """A model's name without its decoration, and with 4.6 written as 4-6."""
    return _DECORATION.sub("", name.lower()).replace(".", "-")


def _spellings(model: str) -> Iterator[str]:
    """The model's name with and without the prefixes that gateways add, such as bedrock/ or openrouter/anthropic/."""
    yield model
    while "/" in model:
        yield (model := model.partition("/")[2])
    if model.startswith("claude"):
        # OpenRouter's spelling, as only its list has some variants.
        yield "anthropic/" + re.sub(r"(?<=\d)-(?=\d)", ".", _bare(model))


def _from_list(model: str, provider: str | None, usage: Mapping[str, int]) -> Decimal:
    counted = Usage(
        input_tokens=sum(usage[kind] for kind in INPUT_KINDS),
        cache_read_tokens=usage["cache_read_tokens"],
        cache_write_tokens=usage["cache_write_tokens"],
        output_tokens=usage["output_tokens"],
    )
    return calc_price(counted, model, provider_id=provider).total_price


@cache
def _dearest() -> tuple[str, Rates]:
    # The SDK takes a second to import, which a worker that only prepares runs is otherwise spared.
    from workers.agent.model import current_models

    priced = [(name, rates) for name in current_models() if (rates := _listed(name))]
    return max(priced, key=lambda each: each[1](_of(*TOKEN_KINDS)))


def _of(*kinds: str) -> dict[str, int]:
    """A thousand tokens of each of these kinds, which is too few for a long prompt's surcharge."""
    return {kind: 1000 * (kind in kinds) for kind in TOKEN_KINDS}


def _describe(rates: Rates) -> str:
    input, output = (float(rates(_of(kind)) * 1000) for kind in ("input_tokens", "output_tokens"))
    return f"${input:g} for a million tokens of input, and ${output:g} of output"
