"""The integrator must find a form's window wherever a trial or a question can meet it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

WIDTH = 0.004
MEAN = 0.001 + 0.998 * WIDTH  # of the window's chance, under a uniform prior


@dataclass(frozen=True)
class Window(ct.Form):
    """Nearly never works, but for one input and a narrow range of ``a``."""

    a: ct.Parameter
    present: int
    absent: int | None = None

    def probability(self, present, absent):
        hit = (present == self.present) & (np.abs(self.a - 0.613) < WIDTH / 2)
        if self.absent is not None:
            hit = hit & (absent == self.absent)
        return np.where(hit, 0.999, 0.001)


@pytest.mark.parametrize(("present", "absent"), [(37, None), (13, 5)])
def test_a_placement_larger_than_any_trial(present, absent):
    names = [f"X{i}" for i in range(present + (absent or 0))]
    theory = ct.BlicketTheory(Window(stats.uniform(), present, absent))
    posterior = ct.infer(theory, [(names[:1], False)], objects=names, known=dict.fromkeys(names, 1))
    assert posterior.predict(names[:present]) == approx(MEAN, abs=1e-4)


def test_a_family_with_several_parents_absent():
    causes = list("abcde")
    theory = ct.GraphTheory([ct.Relation("cause", "effect", 1)], Window(stats.uniform(), 2, 3))
    row = pd.DataFrame([dict(zip(causes, [1, 1, 0, 0, 0])) | {"y": 1}])
    objects = dict.fromkeys(causes, "cause") | {"y": "effect"}
    posterior = ct.infer(theory, ct.Trials(row, do=causes), objects=objects)
    assert np.exp(posterior.log_evidence) == approx(MEAN, rel=1e-3)
