"""Functional forms: how an effect's causes set its probability."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from .errors import BadInput, CausalError, require_entries
from .evidence.names import distinct_names
from .numerics import (
    NO_ROWS,
    Array,
    Numbers,
    finite,
    log_complement,
    log_one_minus,
    log_pair,
    restored,
    stacked,
)
from .parameters import ANY, POSITIVE, PROBABILITY, Parameterised, Path, checked
from .presence import Presence
from .priors import Parameter, describe

Counts = Array | int
"""How many causes, in each case."""

Present = Counts | Mapping[str, Counts]
"""Which causes are on: their number, or a 0 or 1 for each by name."""

_KeyedField = tuple[str, Mapping[Hashable, Parameter], Mapping[str, Hashable]]

Logs = tuple[Array, Array]
"""log P(no effect) and log P(effect)."""


class Switches(NamedTuple):
    """Noise as an independent switch for each link, and one for the background.

    The effect occurs if the background's switch is on, or that of a present cause. With
    ``prevent``, it occurs if the background's is on and that of no present cause is.
    """

    strength: Parameter  # the chance that a link's switch is on: one for all, or one by cause
    background: Parameter = 0.0
    prevent: bool = False

    def log_all_off(self, on: Present) -> Array:
        """log P(no switch of these causes is on), held finite."""
        return _total(self.strength, on, lambda strength: finite(log_one_minus(strength)))


@dataclass(frozen=True, repr=False)
class Form(Parameterised):
    """The base of every form. A subclass is a frozen dataclass that defines `probability`.

    Parameters
    ----------
    miss, false_alarm
        The chance that an effect goes unseen, and that one is seen where there was none.
        They apply last.
    prevention
        The chance that a present preventive cause blocks the effect. By default it is the form's
        ``strength``, or 1 for a form that has none.
    """

    _: KW_ONLY
    miss: Parameter = 0.0
    false_alarm: Parameter = 0.0
    prevention: Parameter = None

    limits: ClassVar = {"miss": PROBABILITY, "false_alarm": PROBABILITY}
    takes_arrays: ClassVar = True
    per_cause: ClassVar[tuple[str, ...]] = ()
    """Fields that may be a mapping by cause. Any other mapping is by effect."""
    smooth: ClassVar[bool] = False
    """Whether P(effect) is continuous and monotone in each parameter, and so needs no scan for
    windows, steps and peaks. It is never inherited: each class must say so itself."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.smooth = vars(cls).get("smooth", False)
        # A subclass that redefines the probability must not inherit its parent's logs.
        if "probability" in vars(cls) and "log_probabilities" not in vars(cls):
            cls.log_probabilities = Form.log_probabilities  # type: ignore[method-assign]
        # Nor its parent's noise.
        redefined = {"probability", "log_probabilities", "by_cause"} & vars(cls).keys()
        if redefined and "switches" not in vars(cls):
            cls.switches = Form.switches  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prevention is not None:
            vars(self)["prevention"] = checked(self.prevention, "prevention", *PROBABILITY, True)

    def of(self, causes: Iterable[str] | Mapping[str, Any]) -> LinkedForm:
        """This form with its causes: a mechanism for a `CausalModel`, or for ``generate``.

        ``causes`` lists their names, or maps each possible cause to whether it is one.
        """
        if isinstance(causes, Mapping | pd.Series):
            flags = [flag for _, flag in causes.items()]
            return LinkedForm(self, dict(zip(distinct_names(causes.keys()), flags)))
        if isinstance(causes, str) or not isinstance(causes, Iterable):
            raise BadInput(f"of takes a list of causes, as in of([{causes!r}]), or a mapping.")
        return LinkedForm(self, dict.fromkeys(distinct_names(causes), True))

    @property
    def has_arrays(self) -> bool:
        """Whether any parameter has a value for each of a batch."""
        return any(map(_holds_array, vars(self).values()))

    def probability(self, present: Counts, absent: Counts) -> Numbers:
        """P(effect), given how many of its causes are on and how many are off.

        The counts and the parameters are arrays that broadcast together. Preventive causes, misses
        and false alarms are applied afterwards, by `response`.
        """
        if type(self).log_probabilities is Form.log_probabilities:
            raise BadInput(f"{type(self).__name__} must define probability(self, present, absent).")
        return np.exp(self.log_probabilities(present, absent)[1])

    def log_probabilities(self, present: Counts, absent: Counts) -> Logs:
        """The logs of 1 − P(effect) and P(effect). Define this instead where they get tiny."""
        try:
            p = np.asarray(self.probability(present, absent), float)
        except (TypeError, ValueError) as error:
            if isinstance(error, CausalError):
                raise
            raise BadInput(
                f"{type(self).__name__}.probability failed: {error} Its counts and parameters are "
                "arrays, so use np.where in place of if, and np.exp in place of math.exp."
            ) from error
        if p.size and not (p.min() >= 0 and p.max() <= 1):
            bad = p[~((p >= -1e-12) & (p <= 1 + 1e-12))]
            if bad.size:
                raise BadInput(
                    f"{type(self).__name__} gave the probability {bad.flat[0]:g}, outside 0 to 1. "
                    "Check its formula, and the range of its parameters' priors."
                )
            p = p.clip(0, 1)
        return log_pair(p)

    def by_cause(self, on: Mapping[str, Counts], absent: Counts) -> Logs:
        """`log_probabilities` where causes differ. ``on`` has a 0/1 array for each by name.

        It is called in place of the other two when a field in `per_cause` is a mapping.
        """
        raise BadInput(f"{type(self).__name__} has values by cause, so it must define by_cause.")

    def switches(self) -> Switches | None:
        """The form's noise, which a counterfactual keeps from the actual world.

        The default, None, is one uniform number: the effect occurs if it falls below `probability`.
        """
        return None

    @property
    def individual(self) -> bool:
        """Whether it matters which causes are present, and not only how many."""
        return any(isinstance(getattr(self, name), Mapping) for name in self.per_cause)

    def at(self, effect: str, causes: Collection[str]) -> Self:
        """The form for one effect: mappings by effect resolved, and the rest keyed by cause."""
        return self.bound(
            {
                (name,): {cause: value[key] for cause, key in keys.items()}
                if name in (*self.per_cause, "prevention")
                else value[effect]
                for name, value, keys in self._mappings(effect, causes)
            }
        )

    def only(self, families: Mapping[str, Collection[str]]) -> Self:
        """Drop the entries of mappings that none of these effects and their causes use."""
        used: dict[Path, dict[Hashable, Parameter]] = {}
        for effect, causes in families.items():
            for name, value, keys in self._mappings(effect, causes):
                used.setdefault((name,), {}).update({key: value[key] for key in keys.values()})
        return self.bound(used)

    def _mappings(self, effect: str, causes: Collection[str]) -> Iterator[_KeyedField]:
        """Each field that is a mapping, with the key that serves each cause or the effect."""
        for name, value in list(vars(self).items()):
            if type(value) is not float and isinstance(value, Mapping):  # the quick test first
                keys: dict[str, Hashable] = {effect: effect}
                if name in (*self.per_cause, "prevention"):
                    keys = {c: (c, effect) if (c, effect) in value else c for c in causes}
                # A cause that only ever generates needs no entry for prevention.
                if name == "prevention":
                    keys = {cause: key for cause, key in keys.items() if key in value}
                require_entries(keys.values(), value, name)
                yield name, value, keys

    def response(self, on: Present, absent: Counts, preventers: Present | None = None) -> Logs:
        """The whole mechanism: the form, then preventive causes, then misses and false alarms.

        ``on`` and ``preventers`` are counts, or mappings from causes to 0/1 arrays.
        """
        if not isinstance(on, Mapping):
            no, yes = self.log_probabilities(on, absent)
        elif self.individual:
            no, yes = self.by_cause(on, absent)
        else:
            no, yes = self.log_probabilities(np.asarray(sum(on.values())), absent)
        if preventers is not None:
            spared = _log_all_fail(self.blocking, preventers)
            no, yes = np.logaddexp(no, yes + log_complement(spared)), yes + spared
        if self.is_seen_exactly:
            return no, yes
        (hit, miss), (quiet, alarm) = log_pair(self.miss), log_pair(self.false_alarm)
        return np.logaddexp(no + quiet, yes + miss), np.logaddexp(no + alarm, yes + hit)

    @property
    def is_seen_exactly(self) -> bool:
        """Whether there are surely no misses and no false alarms."""
        return all(isinstance(rate, float) and not rate for rate in (self.miss, self.false_alarm))

    @property
    def blocking(self) -> Parameter:
        """The strength of preventive causes."""
        return getattr(self, "strength", 1.0) if self.prevention is None else self.prevention


@dataclass(frozen=True, repr=False)
class LinkedForm(Parameterised):
    """What `Form.of` returns. ``causes`` says of each possible cause whether it is one."""

    form: Form
    causes: Mapping[str, Any]

    def __repr__(self) -> str:
        certain = all(flag is True for flag in self.causes.values())
        return f"{self.form!r}.of({list(self.causes) if certain else describe(self.causes)})"


def _holds_array(value: object) -> bool:
    if value is None or isinstance(value, float):  # the usual cases
        return False
    if isinstance(value, Mapping):
        return any(map(_holds_array, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_holds_array, value))
    return value.has_arrays if isinstance(value, Form) else isinstance(value, np.ndarray)


def _total(strength: Parameter, on: Present, each: Callable[[Array], Array] = np.asarray) -> Array:
    """Σ each(strength) over the present causes, given as a count or by name."""
    if isinstance(strength, Mapping):
        if not isinstance(on, Mapping):
            raise BadInput("Strengths differ by cause, so a count is not enough. Use by_cause.")
        require_entries(on, strength, "strength")
        if isinstance(on, Presence):
            rows = [np.reshape(strength[cause], (1, -1)) for cause in on]
            return on.total(each(stacked([NO_ROWS, *rows])))
        return sum((each(strength[cause]) * on[cause] for cause in on), np.zeros(()))
    return each(strength) * (sum(on.values()) if isinstance(on, Mapping) else on)


def _log_all_fail(strength: Parameter, on: Present) -> Array:
    return restored(Switches(strength).log_all_off(on))


@dataclass(frozen=True, repr=False)
class ActivationLaw(Form):
    """The effect occurs exactly when one or more of its causes are present."""

    def probability(self, present: Counts, absent: Counts) -> Numbers:
        return 1.0 * (present >= 1)

    def switches(self) -> Switches:
        return Switches(1.0)


@dataclass(frozen=True, repr=False)
class Threshold(Form):
    """The effect occurs exactly when ``k`` or more causes are present."""

    k: Parameter
    limits: ClassVar = {"k": POSITIVE}

    def probability(self, present: Counts, absent: Counts) -> Numbers:
        return 1.0 * (present >= self.k)


@dataclass(frozen=True, repr=False)
class AllCauses(Form):
    """The effect occurs exactly when it has causes and all of them are present."""

    def probability(self, present: Counts, absent: Counts) -> Numbers:
        return 1.0 * ((present >= 1) & (absent == 0))


@dataclass(frozen=True, repr=False)
class Sigmoid(Form):
    """P = 1 / (1 + exp(−gain (n − bias))), with n causes present (Lucas & Griffiths 2010).

    >>> print(Sigmoid(bias=0.81, gain=7.37).probability(1, 0).round(3))
    0.802
    """

    bias: Parameter
    gain: Parameter
    limits: ClassVar = {"bias": ANY, "gain": ANY}
    smooth: ClassVar = True

    def log_probabilities(self, present: Counts, absent: Counts) -> Logs:
        x = self.gain * (present - self.bias)
        below = np.minimum(x, 0)
        above = below - x
        rest = np.log1p(np.exp(below + above))
        return above - rest, below - rest


@dataclass(frozen=True, repr=False)
class ByCount(Form):
    """A probability for each number of present causes, from 0. The last holds from there on.

    ``ByCount([0, 1, 0])`` says that each cause works alone, but no two work together.
    """

    table: Sequence[Parameter]
    smooth: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.table, Mapping) or not np.iterable(self.table) or not len(self.table):
            raise BadInput("ByCount takes a list of probabilities, such as [0, 1, 0].")
        entries = checked(dict(enumerate(self.table)), "ByCount's table", *PROBABILITY, True)
        vars(self)["table"] = tuple(entries.values())

    def probability(self, present: Counts, absent: Counts) -> Numbers:
        entries = list(self.table)
        return np.select([present == n for n in range(len(entries))], entries, entries[-1])


@dataclass(frozen=True, repr=False)
class _Strengths(Form):
    """Forms in which each cause has a strength: one for all, or a mapping by cause."""

    strength: Parameter
    background: Parameter = 0.0
    limits: ClassVar = {"strength": PROBABILITY, "background": PROBABILITY}
    per_cause: ClassVar = ("strength",)

    def by_cause(self, on: Mapping[str, Counts], absent: Counts) -> Logs:
        return self.log_probabilities(on, absent)  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False)
class NoisyOr(_Strengths):
    """P = 1 − (1 − background) ∏(1 − strength), over the present causes."""

    smooth: ClassVar = True

    def log_probabilities(self, present: Present, absent: Counts) -> Logs:
        no = self.log_failure(present)
        return no, log_complement(no)

    def log_failure(self, present: Present) -> Array:
        """log P(no cause produces the effect, and nor does the background)."""
        return log_one_minus(self.background) + _log_all_fail(self.strength, present)

    def switches(self) -> Switches:
        return Switches(self.strength, self.background)


@dataclass(frozen=True, repr=False)
class NoisyAndNot(_Strengths):
    """P = background ∏(1 − strength): every cause prevents the effect."""

    background: Parameter = 1.0
    smooth: ClassVar = True

    def log_probabilities(self, present: Present, absent: Counts) -> Logs:
        yes = log_pair(self.background)[1] + _log_all_fail(self.strength, present)
        return log_complement(yes), yes

    def switches(self) -> Switches:
        return Switches(self.strength, self.background, prevent=True)


@dataclass(frozen=True, repr=False)
class Linear(_Strengths):
    """P = min(1, background + Σ strength), over the present causes."""

    smooth: ClassVar = True

    def probability(self, present: Present, absent: Counts) -> Numbers:
        return np.minimum(1.0, self.background + _total(self.strength, present))
