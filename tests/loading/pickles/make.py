"""How the pickles in this folder were made. It needs version 0.1.0 of the package.

    python - < make.py

Read from standard input, its functions hold no path. It ran with the oldest NumPy, SciPy and pandas
that the package supports, under Python 3.11, and under 3.12 for the file of that name. The answers
are made up. expected.json has what that version said of each fit.
"""

import gzip
import json
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

import causal_theories as ct
from causal_theories import BlicketTheory, NoisyOr
from causal_theories.fitting import Bernoulli, Domains, Prediction


def table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def people():
    conditions = {
        "blocking": ct.Condition("AB+ A+", questions={"alone": lambda p: p.probability({"A"})}),
        "pair": ct.Condition("AB+", questions={"lights": Prediction("B")}),
    }
    asked = [("blocking", "B", 0), ("blocking", "alone", 2), ("pair", "lights", 1)]
    answers = {"P1": [15, 80, 55], "P2": [None] * 3, "P3": [50, 45, 70]}
    rows = [(who, *q, y) for who, given in answers.items() for q, y in zip(asked, given)]
    responses = table("participant condition object after response", *rows)
    return ct.Study(conditions, responses, (0, 100), name="people", citation="Made up")


def means():
    training = ct.Condition("A- B- AB+", known={"A": True, "B": True})
    conditions = {"new": ct.Condition("D- DE+", training=training, shared=0.5)}
    conditions["plain"] = ct.Condition("D+ D- E-*2")
    rows = [("new", "D", 0.6), ("new", "E", 0.9), ("plain", "D", 0.7), ("plain", "E", 0.1)]
    return ct.Study(conditions, table("condition object response", *rows).assign(n=10))


@dataclass(frozen=True)
class Saturating(ct.Form):
    half: ct.Parameter

    def probability(self, present, absent):
        return present / (present + self.half)


def fits():
    rate = {"rate": (0.05, 0.95)}
    yield (
        "by_participant",
        ct.fit(
            lambda rate: ct.BlicketTheory(ct.ActivationLaw(), rate),
            people(),
            rate,
            by="participant",
        ),
    )
    if sys.version_info[:2] != (3, 11):
        return
    yield (
        "own_form",
        ct.fit(
            lambda rate, half: BlicketTheory(Saturating(ct.Discrete([half, 2])), rate),
            means(),
            {"rate": stats.beta(2, 2), "half": 0.5},
            response=Bernoulli(lapse=(0, 0.5)),
        ),
    )
    yield "baseline", ct.fit(ct.baselines.CausalSupport(), means())
    yield "training_blind", ct.fit(ct.baselines.TrainingBlind(), means())

    bias, gain = ct.joint({(0.5, 10): 3, (1.5, 5): 1})
    either = ct.Mixture(
        {
            "or": BlicketTheory(NoisyOr(stats.uniform(), 0.1), 0.3),
            "sigmoid": BlicketTheory(ct.Sigmoid(bias, gain)),
        },
        {"or": 2, "sigmoid": 1},
    )
    first = ct.infer(either, "X+ X- XY+", known={"Y": True})
    trained = ct.infer(first.transfer(), "Z+ Z+").transfer(0.8)
    yield "transferred", ct.fit(trained, means(), response="linear")
    yield "posterior", ct.fit(lambda s: Domains(first.transfer(), s), means(), {"s": (0, 1)})

    trials = ct.Trials({"x": [1, 1], "y": [1, 0], "z": [0, 1]}, do=["x"])
    reports = [(1, "c", "x->y", 1), (2, "c", "x->y, y->z", 1), (3, "c", "x->y", 1)]
    reported = ct.Study(
        {"c": ct.Condition(trials, structures="all")},
        table("participant condition object response", *reports),
    )
    yield "graphs", ct.fit(ct.GraphTheory(form=NoisyOr(0.8, 0.1)), reported)

    types = {"x": "habit", "y": "illness", "z": "illness"}
    links = table("condition object response", ("c", "x->y", 0.8), ("c", "x->z", 0.4))
    typed = ct.Study({"c": ct.Condition(trials, objects=types)}, links)
    relations = [ct.Relation("habit", "illness", ct.Discrete([0.2, 0.6]))]
    yield "relations", ct.fit(ct.GraphTheory(relations, NoisyOr(0.8, 0.1)), typed)
    graphs = {"chain": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["xy", "xz"])}
    yield "candidates", ct.fit(ct.Candidates(graphs, NoisyOr(0.8, 0.1)), typed)

    toys = {"disc": ["red"], "flower": ["round"]}
    seen = [ct.Choice("ann", "disc", {"disc": 1, "flower": 3})] * 2
    asked = {"disc": Prediction(list(toys), option="disc", agent="ann")}
    share = table("condition object response", ("c", "disc", 0.8))
    chosen = ct.Study({"c": ct.Condition(seen, questions=asked)}, share)
    yield "preferences", ct.fit(ct.PreferenceTheory(2, features=toys), chosen)

    drops = {str(delay): ct.Condition([ct.Drop(7, delay)]) for delay in (0.3, 0.9, 2.7)}
    ratings = [(name, "block", y) for name, y in zip(drops, [0.9, 0.7, 0.3])]
    door = ct.Study(drops, table("condition object response", *ratings))
    free = {"coupling": (0.05, 3), "falloff": 0.3, "noise_sd": 0.3, "link_prior": 0.05}
    yield "trap_door", ct.fit(ct.TrapDoorTheory, door, free)

    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [["P1", "P2"], range(12), list("abc")], names=["who", "step", "option"]
    )
    options = pd.DataFrame(rng.random((72, 2)).round(2), index, ["gain", "cost"]).reset_index()
    pull = 6 * options["gain"] + 3 * options["cost"] + rng.gumbel(size=72)
    options["took"] = pull == pull.groupby([options["who"], options["step"]]).transform("max")
    reading = {"trial": "step", "chosen": "took", "normalise": "range"}
    yield (
        "choices",
        ct.fit_choices(options, ["gain", "cost"], by="who", lapse=stats.beta(2, 20), **reading),
    )


def main():
    expected = {}
    for name, fit in fits():
        # The package's own lambdas name its folder. Lengths in a pickle must not change.
        folder = str(Path(ct.__file__).parents[1]).encode()
        content = pickle.dumps(fit).replace(folder, b"." * len(folder))
        stem = name if sys.version_info[:2] == (3, 11) else "python312"
        Path(f"{stem}.pkl.gz").write_bytes(gzip.compress(content, mtime=0))
        predictions = fit.predictions
        if name == "graphs":  # that version showed a row for each structure that was not reported
            predictions = predictions[predictions["response"] == 1]
        expected[name] = {
            "parameters": np.ravel(fit.parameters).tolist(),
            "predictions": predictions["prediction"].fillna(-1).tolist(),
            "scores": [fit.log_likelihood, fit.aic, fit.bic],
        }
    if len(expected) > 1:
        Path("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
