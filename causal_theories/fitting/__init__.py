"""Fit theories and baselines to what people answered.

**Studies.** A `Study` is named `Condition` objects and a table of responses. A response's
``object`` is the label of a question in its condition::

    Condition("D- DF+", training=Condition("A- B- AB+", known={"A": True, "B": True}))
    Condition("AB+", training=["A+ B-", "C+ D-"], objects="ABG", shared=0.5)  # two systems first
    Condition(trials, questions={"harm": ("smoking", "cough")})   # or the label "smoking->cough"
    Condition([Drop(7, 0.9)])                                     # its object is "block"
    Condition(choices, questions={"disc": Prediction(options, option="disc", agent="squirrel")})
    Condition("AB+", questions={"one": lambda posterior: posterior.probability({"A"})})
    Condition(trials, structures=["chain", "fork"])               # people report one of them

``study.predict(model)`` gives predictions without a fit, ``study.select(...)`` part of a study,
and ``fit(model, study)`` the scores of a model with no free parameters. A `Fit` can be
bootstrapped, cross-validated, mapped and saved, `compare` sets several side by side, and
`select` says which of them most people use.

``Study.from_log`` makes a study from trials with a report after each. The models in
`causal_theories.learners` say how such reports change.

**Baselines.** A baseline is any object with a method ``ratings(condition)``. It is given the
condition cut to the trials seen so far, with ``trials`` (`Trials`), ``objects``, ``known``,
``training`` (a tuple of conditions) and ``questions`` (by label). It returns a mapping or a Series
from labels, objects or links to numbers. 0 and 1 are the ends of the scale, and the identity
response clips to them. Where ``condition.bipolar``, an object or a link is rated from −1 to 1. What
is NaN or absent is undefined: it is left out and counted. It may have:

``unbounded = True``
    Its numbers are scores, such as causal support. The default response is then ``"power"``,
    and a response that needs a probability takes the score as log odds.
``learn(study)``
    Returns the baseline to use, made from the responses being fitted (in cross-validation, only
    those kept). That one's ``parameter_count``, if any, enters AIC and BIC. Conditions are
    hashable, and ``condition.after(k).exposure.test`` is a training-blind key.

An object with ``rate(drop)`` in place of ``ratings`` is a baseline for single drops.

**Other likelihoods.** Three functions know nothing of studies. `minimise` searches any objective
over bounds or priors for its lowest point, and flags estimates at a bound. `each` runs a job for
each of the `groups` of some rows through joblib, and reports those that fail. `held_out` does the
same for the folds of a cross-validation.
"""

from .comparison import compare
from .conditions import Condition
from .counterfactuals import CausalJudgment, Counterfactual, Reasoner
from .fits import Fit, fit
from .optimiser import Optimum, minimise
from .parallel import each, groups, held_out
from .predictions import Baseline, Domains
from .questions import Prediction, Query, Signed
from .recovery import recover_models, recover_parameters, simulate_study
from .responses import Bernoulli, Identity, Line, LogOdds, Power, Reported
from .selection import log_evidences, select
from .study import Study
from .summary import Summary
from .timeline import ReportOutsideTheory

__all__ = [
    "Baseline",
    "Bernoulli",
    "CausalJudgment",
    "Condition",
    "Counterfactual",
    "Domains",
    "Fit",
    "Identity",
    "Line",
    "LogOdds",
    "Optimum",
    "Power",
    "Prediction",
    "Query",
    "Reasoner",
    "ReportOutsideTheory",
    "Reported",
    "Signed",
    "Study",
    "Summary",
    "compare",
    "each",
    "fit",
    "groups",
    "held_out",
    "log_evidences",
    "minimise",
    "recover_models",
    "recover_parameters",
    "select",
    "simulate_study",
]
