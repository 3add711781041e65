"""The identities that any theory's answers obey. Each takes an `Example`, and its name is shown."""

from __future__ import annotations

import math
import pickle
from collections import Counter
from contextlib import suppress
from itertools import islice

import numpy as np

from ..active import information_gain, positive_testing, probability_gain, replay
from ..errors import BadInput, ImpossibleEvidence, TooLarge
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.trials import Trials
from ..inference import Posterior, samples, simulate
from ..networks.bridge import from_network, pgmpy_log_likelihood
from ..theories.abilities import HasOwnTrials
from ..theories.hypotheses import Drawn
from ..theories.mixture import Mixture
from .example import Example, Mismatch

_DRAWS = 2000  # which show a probability to about 0.01
_SIMULATIONS = 200  # each is a call of its own, with a truth of its own
_NETWORKS = 3  # of the best hypotheses, as each is slow to build
_COUNTERFACTUALS = 2  # trials to ask about, as each takes several sums
_HARDLY_STABLE = 1e-12  # moves no answer by as much as is allowed for rounding
_LINKS = 3  # to try as known, as each takes inferences of its own


def every_question_is_answered_or_refused(example: Example) -> None:
    """Anything but an answer or one of the package's own refusals breaks the contract."""
    posterior = example.posterior
    variable = next(iter(posterior.average.variables), "effect")
    questions = [
        *(posterior.causes, posterior.errors, posterior.paths, posterior.attributes),
        *(posterior.theories, posterior.log_evidences, posterior.parameters, posterior.utilities),
        lambda: (repr(posterior), posterior._repr_html_(), repr(posterior.theory)),
        lambda: posterior.edges(log_odds=True, sign="generative"),
        lambda: posterior.features(variable),
        lambda: posterior.predict(list(posterior.objects[:1])),
        lambda: posterior.query(variable),
        lambda: posterior.counterfactual(variable, trial=1, stability=0.5),
        lambda: posterior.best().twin_network(),
        lambda: posterior.sample(3, example.rng),
        lambda: posterior.best().graph,
        lambda: posterior.best().network,
        lambda: probability_gain(posterior),
        lambda: positive_testing(posterior),
    ]
    for question in questions:
        with suppress(BadInput, TooLarge):
            question()


def probabilities_sum_to_one(example: Example) -> None:
    example.require_equal("The theories' total", example.posterior.theories().sum(), 1)
    table = example.posterior.hypotheses(None)
    example.require_equal("The hypotheses' total prior", table["prior"].sum(), 1)
    example.require_equal("The hypotheses' total posterior", table["posterior"].sum(), 1)


def links_agree_with_hypotheses(example: Example) -> None:
    edges = example.posterior.edges()
    totals = edges * 0
    for belief, weight in example.posterior.average.live:
        structures = belief.solver.listed()
        shares: Counter[tuple[str, str]] = Counter()
        for structure, log_p in zip(structures, belief.log_posteriors(structures)):
            links = belief.problem.links_of(structure)
            shares.update(dict.fromkeys(links, math.exp(weight + log_p)))
        for link, share in shares.items():
            totals.loc[link] += share
    example.require_equal("A link's probability", edges, totals)


def update_equals_inferring_at_once(example: Example) -> None:
    """In either order, since trials are exchangeable."""
    first, second = _halves(example.trials)
    example.require_same(example.infer(first).update(second), example.posterior)
    example.require_same(example.infer(second).update(first), example.posterior)


def prediction_equals_a_ratio_of_evidences(example: Example) -> None:
    posterior = example.posterior
    for trial in example.trials.distinct:
        ratio = math.exp(posterior.update([trial]).log_evidence - posterior.log_evidence)
        example.require_equal(f"The probability of {trial}", _predicted(posterior, trial), ratio)


def counterfactuals_keep_their_two_limits(example: Example) -> None:
    """At stability 0 the other world is a new trial. At 1, with nothing changed, it is the same."""
    posterior = example.posterior
    for number in range(1, min(len(example.trials), _COUNTERFACTUALS) + 1):
        row = example.problem.observation(example.trials.numbered(number))
        seen, forced = dict(row.seen), dict(row.do)
        same = posterior.counterfactual(seen, trial=number)
        example.require_equal(f"That trial {number} would have been as it was", same, 1)
        flippable = (name for name in forced if set(example.problem.states(name)) == {0, 1})
        do = {name: 1 - int(forced[name] == 1) for name in islice(flippable, 1)}
        expected = posterior.query(seen, do=forced | do)
        # Just above 0, the answer comes from the noise, which must give the same probabilities.
        for stability in (0, _HARDLY_STABLE):
            found = posterior.counterfactual(seen, trial=number, do=do, stability=stability)
            example.require_equal(f"Trial {number} at stability {stability:g}", found, expected)


def networks_agree_with_the_engine(example: Example) -> None:
    example.require_same(example.infer(example.trials, engine="pgmpy"), example.posterior)
    uncertain = example.has_uncertain_tables
    for hypothesis in example.posterior.ranked(_NETWORKS):
        hypothesis.network.check_model()
        if uncertain or not (example.trials.places_objects or example.trials.observations):
            continue  # the network then holds means, or is that of one trial alone
        tables = from_network(hypothesis.network, hypothesis.name)
        rows = [example.problem.observation(trial) for trial in example.trials]
        by_pgmpy = sum(pgmpy_log_likelihood(tables, row).item() for row in rows)
        what = f"The log-likelihood of {hypothesis.name!r}"
        example.require_equal(what, float(hypothesis.log_likelihood or 0), by_pgmpy)


def draws_agree_with_the_posterior(example: Example) -> None:
    posterior = example.posterior
    counts: Counter[tuple[str, str]] = Counter()
    for belief, _, structures in samples.draws(posterior.average, _DRAWS, example.rng):
        for structure in structures:
            counts.update(belief.problem.links_of(structure))
    for link, p in posterior.edges().stack().items():
        example.require_equal(
            f"The share of draws with {link}", counts[link] / _DRAWS, p, _spread(p, _DRAWS)
        )
    drawn = posterior.sample(_DRAWS, example.rng)
    if not posterior.average.mixed:
        for name, row in posterior.parameters().iterrows():
            # Half of the draws lie in the central half, if the parameter is continuous.
            low, high = posterior.parameters(0.5).loc[name, ["low", "high"]]
            inside, strictly = (
                drawn[name].between(low, high, e).mean() for e in ("both", "neither")
            )
            share = np.clip(0.5, strictly, inside)
            what = f"The share of draws of {name} in its central half"
            example.require_equal(what, share, 0.5, _spread(0.5, _DRAWS))
            if not row["low"] <= drawn[name].median() <= row["high"]:
                raise Mismatch(f"The draws of {name} lie outside its interval.")


def simulation_agrees_with_prediction(example: Example) -> None:
    trial, posterior = example.trials.numbered(1), example.posterior
    p = _predicted(posterior, trial)
    hits = 0
    for belief, values, structures in samples.draws(posterior.average, _SIMULATIONS, example.rng):
        for place, structure in enumerate(structures):
            truth = Drawn(belief, structure, values[:, [place]], example.rng)
            (again,) = simulate(truth, [trial], seed=example.rng)
            hits += _repeats(again, trial)
    what = f"The share of simulations that repeat {trial}"
    example.require_equal(what, hits / _SIMULATIONS, p, _spread(p, _SIMULATIONS))


def known_equals_conditioning(example: Example) -> None:
    """By Bayes' rule, P(link | trials) = P(link) P(trials | link) / P(trials)."""
    posterior, before, after = example.posterior, example.prior.edges(), example.posterior.edges()
    for link in example.problem.links[:_LINKS]:
        example.require_equal(f"P({link})", posterior.probability({link: True}), after.loc[link])
        try:
            told = example.infer(example.trials, known={link: True})
        except ImpossibleEvidence:
            example.require_equal(f"P({link}), which known= finds impossible,", after.loc[link], 0)
            continue
        by_bayes = before.loc[link] * math.exp(told.log_evidence - posterior.log_evidence)
        example.require_equal(f"P({link})", after.loc[link], by_bayes)
        example.require_equal(f"P({link}), once known,", told.edges().loc[link], 1)


def a_mixture_with_itself_changes_nothing(example: Example) -> None:
    twice = Mixture({"one": example.theory, "other": example.theory}, {"one": 1, "other": 3})
    mixed = example.infer(example.trials, twice)
    example.require_same(mixed, example.posterior)
    theories = mixed.theories()
    example.require_equal(
        "A copy's weight", theories[theories.index.str.startswith("one")].sum(), 0.25
    )


def transfer_obeys_the_chain_rule(example: Example) -> None:
    """Two systems have the same joint evidence, whichever is met first."""

    def joint(first: Trials, second: Trials) -> float:
        trained = example.infer(first)
        later = example.infer(second, trained.transfer())
        return trained.average.log_total + later.average.log_total  # with any seen features

    first, second = _halves(example.trials)
    example.require_equal("The joint log evidence", joint(first, second), joint(second, first))


def gains_are_no_less_than_their_parts(example: Example) -> None:
    gains = information_gain(example.posterior, about="all")
    part = information_gain(example.posterior, about="structure")
    example.require_equal("A part of a gain, less the whole,", (part - gains).clip(lower=0), 0)


def replay_agrees_with_inference(example: Example) -> None:
    trials = example.trials.pooled()
    steps = replay(example.theory, trials, objects=example.objects, columns="probability")
    total = np.log(steps["probability"]).sum()
    example.require_equal("The steps' log evidence", total, example.posterior.log_evidence)


def a_posterior_survives_pickling(example: Example) -> None:
    copy = pickle.loads(pickle.dumps(example.posterior))
    example.require_same(copy.update([]), example.posterior)


IDENTITIES = (
    every_question_is_answered_or_refused,
    probabilities_sum_to_one,
    links_agree_with_hypotheses,
    update_equals_inferring_at_once,
    prediction_equals_a_ratio_of_evidences,
    counterfactuals_keep_their_two_limits,
    networks_agree_with_the_engine,
    draws_agree_with_the_posterior,
    simulation_agrees_with_prediction,
    known_equals_conditioning,
    a_mixture_with_itself_changes_nothing,
    transfer_obeys_the_chain_rule,
    gains_are_no_less_than_their_parts,
    replay_agrees_with_inference,
    a_posterior_survives_pickling,
)


def _halves(trials: Trials) -> tuple[Trials, Trials]:
    """Each half still mentions every variable."""
    middle, blank = len(trials.codes) // 2, trials.unobserved()
    return trials.take(slice(middle)) + blank, trials.take(slice(middle, None)) + blank


def _predicted(posterior: Posterior, trial: Trial) -> float:
    """The probability of a whole trial, by whichever public question asks about its kind."""
    problem = posterior.average.problem
    if isinstance(problem, HasOwnTrials):
        return posterior.predict(trial)
    row = problem.observation(trial)
    if not row.seen:
        return 1.0
    if isinstance(trial, Placement) and not problem.numeric:
        p = posterior.predict(list(trial.names))
        if isinstance(p, float):
            return p if trial.outcome else 1 - p
    return posterior.query(dict(row.seen), do=dict(row.do))


def _spread(p: float, count: int) -> float:
    """The standard error of a share, with room for a rare event that happens once or twice."""
    return math.sqrt(max(p * (1 - p), 0) / count) + 0.5 / count


def _repeats(simulated: Trial, trial: Trial) -> bool:
    """Whether a simulated trial shows all that another one saw."""
    if isinstance(simulated, Observation) and isinstance(trial, Observation):
        return set(trial.seen) <= set(simulated.seen)
    return simulated == trial or trial == trial.blank()
