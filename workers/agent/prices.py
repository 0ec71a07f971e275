"""What tokens cost."""

from collections.abc import Mapping

from genai_prices import Usage, calc_price

from orchestrator.store.ledger import NANO, Cost


def cost(model: str, usage: Mapping[str, int]) -> Cost:
    """A model with no known price costs tokens alone."""
    read, written, output = (
        usage.get(kind, 0) for kind in ("cache_read_tokens", "cache_write_tokens", "output_tokens")
    )
    all_input = usage.get("input_tokens", 0) + read + written
    counted = Usage(input_tokens=all_input, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output)
    try:
        usd = calc_price(counted, model, provider_id="anthropic").total_price
    except LookupError:
        return Cost(0, all_input + output)
    return Cost(int(usd * NANO), all_input + output)


def is_known(model: str) -> bool:
    return most(model, 1000, 1000).nanodollars > 0


def most(model: str, input_tokens: int, output_tokens: int) -> Cost:
    """Input is dearest when all of it is written to the cache."""
    return cost(model, {"cache_write_tokens": input_tokens, "output_tokens": output_tokens})
