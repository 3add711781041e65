"""Check partial pooling on simulated people: do intervals cover, and are estimates better?

    python benchmarks/pooling.py --count 200

Each study draws people from a known population, in which age has a planted effect. Their answers
are simulated in NumPy, with no code from the package.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import causal_theories as ct
from causal_theories.fitting import Fit

MEAN, SD, EFFECT = -0.4, 0.5, 0.15  # of the log odds, with the effect for each year
YOUNGEST, OLDEST = 4, 12
RATINGS, RATING_SD = 3, 8.0  # for each person, on a scale of 0 to 100
CHOICES, OPTIONS, TEMPERATURE, TEMPERATURE_SD, LAPSE = 40, 4, 0.15, 0.3, 0.05


class Rate:
    """Backwards blocking in closed form: after AB+ A+, the belief in B is the base rate."""

    def __init__(self, rate: float) -> None:
        self.rate = rate

    def ratings(self, condition: ct.Condition) -> dict[str, float]:
        return {"B": self.rate}


def ratings(people: pd.DataFrame, rng: np.random.Generator) -> tuple[Fit, Fit]:
    """Pooled and separate fits to three ratings each. What varies with age is the base rate."""
    table = people.loc[people.index.repeat(RATINGS)].assign(condition="blocking", object="B")
    table["response"] = rng.normal(100 * table.pop("truth"), RATING_SD).clip(0, 100)
    study = ct.Study({"blocking": ct.Condition("AB+ A+")}, table, (0, 100))
    arguments = Rate, study, {"rate": (0, 1)}
    pooled = ct.fit(*arguments, by="participant", pooling="partial", covariates={"rate": "age"})
    return pooled, ct.fit(*arguments, by="participant")


def choices(people: pd.DataFrame, rng: np.random.Generator) -> tuple[Fit, Fit]:
    """The same for 40 choices each. What varies with age is the weight of one of two scores."""
    parts = []
    for person in people.itertuples():
        scores = rng.random((CHOICES, OPTIONS, 2))
        temperature = TEMPERATURE * np.exp(rng.normal(0, TEMPERATURE_SD))
        chances = softmax(scores @ [person.truth, 1 - person.truth] / temperature, axis=1)
        chosen = rng.multinomial(1, LAPSE / OPTIONS + (1 - LAPSE) * chances)
        part = pd.DataFrame(scores.reshape(-1, 2), columns=["gain", "positive"])
        part = part.assign(trial=np.arange(CHOICES).repeat(OPTIONS), chosen=chosen.ravel())
        parts.append(part.assign(participant=person.participant, age=person.age))
    arguments = pd.concat(parts, ignore_index=True), ["gain", "positive"]
    pooled = ct.fit_choices(*arguments, pooling="partial", covariates={"gain": "age"})
    return pooled, ct.fit_choices(*arguments)


DESIGNS = {"ratings": (ratings, "rate"), "choices": (choices, "gain")}


def one_study(design: str, count: int, seed: int) -> dict[str, float]:
    """Whether each interval holds the truth, and the errors of the estimates."""
    rng = np.random.default_rng([seed, count])
    age = rng.uniform(YOUNGEST, OLDEST, count)
    truth = expit(rng.normal(MEAN + EFFECT * (age - age.mean()), SD))
    fitted, name = DESIGNS[design]
    people = pd.DataFrame({"participant": range(count), "age": age, "truth": truth})
    pooled, apart = fitted(people, rng)

    population, own = pooled.population.loc[name], pooled.intervals.xs(name, level="parameter")
    row = {
        f"covers {term}": population["low"][term] < value < population["high"][term]
        for term, value in {"mean": MEAN, "sd": SD, "age": EFFECT}.items()
    }
    return row | {
        "covers people": ((own["low"] < truth) & (truth < own["high"])).mean(),
        "effect": population["estimate"]["age"],
        "effect found": population["low"]["age"] > 0,
        "RMSE pooled": np.sqrt(((pooled.parameters[name] - truth) ** 2).mean()),
        "RMSE apart": np.sqrt(((apart.parameters[name] - truth) ** 2).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=200, help="studies of each design and size")
    parser.add_argument("--people", type=int, nargs="+", default=[10, 20, 40])
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS), choices=DESIGNS)
    options = parser.parse_args()
    print(f"Intervals are at 95%. The planted effect is {EFFECT}.")
    for design in options.designs:
        for count in options.people:
            runs = pd.DataFrame([one_study(design, count, seed) for seed in range(options.count)])
            print(f"\n{design}, {count} people\n{runs.mean().round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
