"""Hold anybody's oracle to the protocol, and name it when it strays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from spurious.core.arrays import Rows
from spurious.core.errors import BudgetExhausted, InputError, OracleError
from spurious.core.oracle import Answer, OracleFactory, Plan
from spurious.core.query import Query

_TOO_LARGE = 1e150


def guarded(
    factory: OracleFactory, sample: Rows, plan: Plan, rng: np.random.Generator
) -> Callable[[Query], Answer]:
    """Build the oracle and return its `ask`, which gives a well-formed answer or raises.

    A refusal passes through as `BudgetExhausted`; any other fault becomes an `OracleError`.
    """
    name = oracle_name(factory)
    with building(factory):
        inner = factory(sample, plan, rng).ask
    asked = 0

    def ask(query: Query) -> Answer:
        nonlocal asked
        asked += 1
        try:
            answer = inner(query)
        except BudgetExhausted:
            raise
        except InputError as error:
            raise InputError(f"oracle {name} refused round {asked}: {error.template}") from error
        except Exception as error:
            raise OracleError(
                f"oracle {name} raised {error!r} while answering round {asked}"
            ) from error
        if fault := _fault(answer, query.dimension):
            raise OracleError(f"oracle {name} returned {fault} in round {asked}")
        return answer

    return ask


@contextmanager
def building(factory: OracleFactory) -> Iterator[None]:
    """Turn a factory's fault, though not its refusal, into an `OracleError`."""
    try:
        yield
    except (BudgetExhausted, InputError):
        raise
    except Exception as error:
        raise OracleError(
            f"oracle {oracle_name(factory)} could not be built from (sample, plan, rng): {error!r}"
        ) from error


def oracle_name(factory: object) -> str:
    if isinstance(factory, partial) and not hasattr(factory, "__name__"):
        settings = (f"{name}={value!r}" for name, value in factory.keywords.items())
        return f"{oracle_name(factory.func)}({', '.join(settings)})"
    return str(getattr(factory, "__name__", type(factory).__name__))


def _fault(answer: object, dimension: int) -> str | None:
    if not isinstance(answer, Answer):
        return f"{type(answer).__name__}, not a spurious.Answer,"
    value = answer.value
    if value.shape != (dimension,):
        return f"shape {value.shape} for a query of dimension {dimension}"
    largest = abs(value.item()) if dimension == 1 else np.abs(value).max()
    if not largest < _TOO_LARGE:
        return "a value that is NaN, infinite or too large to square"
    if not answer.radius >= 0:
        return f"the radius {answer.radius}, which is negative or NaN,"
    return None
