"""Family scores with the parameters that only one family has integrated out.

The rule is the trapezoid of `integration.lattice`, on one lattice for all of the family's options.
An axis is refined until its odd and its even points agree on the integral under every option.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ...forms import Form, Logs
from ...integration.integrand import REACH, normal
from ...numerics import Array, log, logsumexp, normalised, restored, weighted_quantiles
from ...parameters import Slot
from ...priors import Continuous, Discrete
from .completions import Completions
from .families import ALL, Parents, Responds, Rows
from .scores import FamilyScorer

if TYPE_CHECKING:
    from .model import GraphModel
    from .theory import GraphTheory

_TOLERANCE = 6e-5  # between odd and even points. The error of all of them is about its square
_FIRST_SPACING = 0.5
_MOST_PASSES = 16  # each halves a spacing: enough for the peak of a billion trials
_CROPPED_MASS = 1e-13  # a point with less under every option may be left out
_FINE_POINTS = 32  # between two of the lattice's, from which quantiles are read
_SPLINE_FLOOR = -60  # the log mass at which a spline is cut off


class FamilyAxis(NamedTuple):
    """One parameter, at evenly spaced values of the coordinate t, or at all its values."""

    slot: Slot
    ticks: Array  # of a discrete prior, just their numbers

    @classmethod
    def of(cls, slot: Slot) -> FamilyAxis:
        if isinstance(slot.prior, Discrete):
            return cls(slot, np.arange(len(slot.prior.values)))
        return cls(slot, np.arange(-REACH, REACH + _FIRST_SPACING / 2, _FIRST_SPACING))

    @property
    def continuous(self) -> bool:
        return isinstance(self.slot.prior, Continuous)

    @property
    def spacing(self) -> float:
        return float(self.ticks[1] - self.ticks[0])

    def nodes(self) -> tuple[Array, Array]:
        """The values, and their prior log-weights."""
        if not self.continuous:
            return self.slot.prior.values, self.slot.prior.log_weights
        z, log_density = normal(self.ticks.clip(-REACH, REACH))
        return self.slot.prior.at(z), log_density + math.log(self.spacing)

    def summary(self, mass: Array, levels: Array) -> list[float]:
        """The mean, the sd and some quantiles, from the posterior mass at each point."""
        values = self.nodes()[0]
        mean = mass @ values
        if self.continuous:
            from scipy.interpolate import make_interp_spline

            fine = np.linspace(self.ticks[0], self.ticks[-1], _FINE_POINTS * len(self.ticks))
            floored = np.maximum(log(mass), _SPLINE_FLOOR)
            density = np.exp(make_interp_spline(self.ticks, floored, min(3, len(mass) - 1))(fine))
            below = (density.cumsum() - density / 2) / density.sum()
            quantiles = self.slot.prior.at(normal(np.interp(levels, below, fine))[0])
        else:
            quantiles = weighted_quantiles(values, mass, levels, continuous=False)
        return [mean, math.sqrt(mass @ (values - mean) ** 2), *quantiles]


class FamilyLattice:
    """Every combination of some axes' points. The first axis varies slowest."""

    def __init__(self, axes: Sequence[FamilyAxis], error: float = 0.0) -> None:
        self.axes, self.error = axes, error
        self.shape = tuple(len(axis.ticks) for axis in axes)
        self.size = math.prod(self.shape)

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """The values as (axes, points), and the prior log-weight of each point."""
        values, log_weights = zip(*(axis.nodes() for axis in self.axes))
        points = np.reshape(np.meshgrid(*values, indexing="ij"), (len(self.axes), -1))
        return points, np.ravel(reduce(np.add.outer, log_weights))

    def shifted(self, rng: np.random.Generator) -> FamilyLattice:
        """The same at a random offset. A point drawn from it has the continuous posterior."""
        return FamilyLattice(
            [
                a._replace(ticks=a.ticks + rng.uniform(-0.5, 0.5) * a.spacing)
                if a.continuous
                else a
                for a in self.axes
            ]
        )


class FormOnLattice(NamedTuple):
    """A form whose own parameters are (points, 1, 1). It answers as (inputs, points × batch)."""

    form: Form
    points: int

    def response(self, on: Parents, absent: Array, preventers: Parents | None, /) -> Logs:
        off, on_logs = self.form.response(on, absent, preventers)
        shape = np.broadcast_shapes(np.shape(off), np.shape(on_logs), (self.points, *absent.shape))
        off, on_logs = (np.broadcast_to(logs, shape).swapaxes(0, 1) for logs in (off, on_logs))
        flat = (len(absent), self.points * shape[-1])
        return off.reshape(flat), on_logs.reshape(flat)


def converged(
    slots: Sequence[Slot], log_joint: Callable[[FamilyLattice], Array], most: float, crop: bool
) -> FamilyLattice | None:
    """A lattice of at most so many points that integrates each row, or None if none does.

    ``log_joint`` gives the log of prior weight × likelihood, as (rows, points). ``crop`` says that
    those are all the rows that will be integrated, so that points which none needs can go.
    """
    axes = list(map(FamilyAxis.of, slots))
    for _ in range(_MOST_PASSES):
        lattice = FamilyLattice(axes)
        if lattice.size > most:
            return None
        logs = restored(log_joint(lattice))
        mass = normalised(logs[logsumexp(logs) > -np.inf])[1].reshape(-1, *lattice.shape)
        errors = _errors(mass, [place for place, axis in enumerate(axes) if axis.continuous])
        if max(errors.values(), default=0) <= _TOLERANCE:
            return FamilyLattice(axes, max(errors.values(), default=0))
        for place, error in errors.items():
            ticks, spacing = axes[place].ticks, axes[place].spacing
            if crop:
                peaks = np.moveaxis(mass, place + 1, 0).reshape(len(ticks), -1).max(1)
                needed = np.flatnonzero(peaks > _CROPPED_MASS)
                ticks = ticks[max(needed[0] - 2, 0) : needed[-1] + 3]
            if error > _TOLERANCE:
                ticks = ticks[0] + np.arange(2 * len(ticks) - 1) * spacing / 2
            axes[place] = axes[place]._replace(ticks=ticks)
    return None


def _errors(mass: Array, axes: Sequence[int]) -> dict[int, float]:
    """For each of these axes, the widest gap between odd and even points, as a chessboard too."""
    signs = {axis: 1 - 2 * (np.indices(mass.shape[1:])[axis].ravel() % 2) for axis in axes}
    rows = mass.reshape(len(mass), math.prod(mass.shape[1:]))
    errors = {axis: float(np.abs(rows @ signs[axis]).max(initial=0)) for axis in axes}
    if len(axes) > 1 and max(errors.values()) <= _TOLERANCE:
        diagonal = float(np.abs(rows @ math.prod(signs.values())).max(initial=0))
        errors = {axis: max(error, diagonal) for axis, error in errors.items()}
    return errors


class LatticeScorer(FamilyScorer):
    """Integrates each family's likelihood over its lattice, if it has one."""

    lattices: dict[int, FamilyLattice]

    @classmethod
    def of(
        cls, scorer: FamilyScorer, model: GraphModel, lattices: dict[int, FamilyLattice]
    ) -> Self:
        """With the same families as another scorer."""
        self = object.__new__(cls)
        vars(self).update(vars(scorer), model=model, lattices=lattices)
        self.footprint += sum(
            self.families[v].footprint * each.size for v, each in lattices.items()
        )
        return self

    def form_on(self, theory: GraphTheory, place: int, lattice: FamilyLattice) -> FormOnLattice:
        """A family's form at every point of a lattice."""
        points = {a.slot.path: row[:, None, None] for a, row in zip(lattice.axes, lattice.nodes[0])}
        form = self.model.form_of(theory.bound(points), self.families[place].name)
        return FormOnLattice(form, lattice.size)

    def log_joint(
        self,
        theory: GraphTheory,
        place: int,
        completions: Completions,
        options: Rows,
        on: FamilyLattice,
    ) -> Array:
        """The log of prior weight × likelihood, as (options, completions or 1, points, batch)."""
        logs = self.given_form(place, self.form_on(theory, place, on), completions, options)
        return logs.reshape(*logs.shape[:2], on.size, -1) + on.nodes[1][:, None]

    def log_likelihood(
        self, theory: GraphTheory, place: int, completions: Completions, options: Rows
    ) -> Array:
        if place not in self.lattices:
            return super().log_likelihood(theory, place, completions, options)
        return logsumexp(
            self.log_joint(theory, place, completions, options, self.lattices[place]), 2
        )

    def point_shares(
        self, theory: GraphTheory, place: int, completions: Completions, options: Rows = ALL
    ) -> Array:
        """P(point | option, completion), with the axes of `log_joint`."""
        logs = self.log_joint(theory, place, completions, options, self.lattices[place])
        shares = np.exp(logs - logs.max(2, keepdims=True))
        return shares / shares.sum(2, keepdims=True)

    def mean_given_option(
        self,
        theory: GraphTheory,
        place: int,
        completions: Completions,
        function: Callable[[Responds], Array],
    ) -> Array:
        if place not in self.lattices:
            return super().mean_given_option(theory, place, completions, function)
        lattice = self.lattices[place]
        values = function(self.form_on(theory, place, lattice))
        values = values.reshape(len(values), lattice.size, -1)
        shares = self.point_shares(theory, place, completions)
        return np.einsum("ocpb,rpb->ocrb", shares, values, optimize=True)
