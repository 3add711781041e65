"""``causal-theories infer``: the posterior, for one learner or for each participant."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import pandas as pd

from ..errors import BadInput, TooLarge
from ..evidence.trials import Trials
from ..files import atomic_write, write_network
from ..inference import Posterior, infer, views
from ..theories.base import Theory
from ..theories.system import GENERAL_ENGINES
from .command import PlainCommand
from .counterfactual_flags import Supposition, counterfactual_flags
from .flags import object_flags
from .messages import warn
from .output import Output, captioned, flagged, output_flags, prints_to_stderr, titled
from .overwriting import OutputFile
from .participants import Everyone, answer_each
from .theory_flags import theory_flags
from .trial_flags import trial_flags

_PLOTS = ("hypotheses", "links", "beliefs", "forms", "kinds")


@click.command("infer", cls=PlainCommand)
@trial_flags
@object_flags
@theory_flags
@counterfactual_flags
@output_flags
@click.option("--top", type=click.IntRange(0), default=5, help="Hypotheses to list.  [default: 5]")
@click.option("--figure", type=OutputFile("png", "pdf", "svg"), help="Save a picture.")
@click.option("--plot", type=click.Choice(_PLOTS), help="Which picture.  [default: hypotheses]")
@click.option(
    "--network",
    type=OutputFile("xmlbif", "xml", "graphml"),
    help="Save the best hypothesis, as .xmlbif for pgmpy or as .graphml.",
)
@click.option("--engine", type=click.Choice(GENERAL_ENGINES), default="auto", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, help="For sampling.  [default: 0]")
def command(
    trials: Trials,
    by: str | None,
    theory: Theory,
    supposed: Supposition | None,
    output: Output,
    top: int,
    figure: Path | None,
    plot: str | None,
    network: Path | None,
    **options: Any,
) -> None:
    """Weigh a theory's hypotheses against TRIALS.

    TRIALS is notation such as "AB+ A-", or one or more files, or - for standard input. A VALUE is
    a number, a fraction, a scipy.stats distribution such as "beta(2, 2)", or a table of weights
    such as "{0.5: 3, 1.5: 1}".

    \b
      causal-theories infer "AB+ A+" --base-rate 1/6
      causal-theories infer "A- B- AB+" --form threshold --k "{1: 1, 2: 1}"
      causal-theories infer "A+ AB+" --counterfactual 2 --had A=0
      causal-theories infer trials.csv --theory my_theory.py:meter --json
    """
    if not (trials.names or len(trials) or options["objects"]):
        raise BadInput('Give trials, such as "AB+ A+" or a file. For the prior, give --objects.')
    if plot and not figure:
        raise BadInput("--plot chooses the picture that --figure saves. Add --figure FILE.png.")
    if by and (figure or network):
        raise BadInput(
            f"--figure and --network are for one learner, and column {by!r} splits the trials. "
            f"Choose one with --where {by}=NAME and no --by, or join them with --pool."
        )
    if by:
        _show_each(theory, trials, by, supposed, output, top, options)
        return
    with ExitStack() as drafts:  # no file is replaced until all are complete
        with prints_to_stderr():
            posterior = infer(theory, trials, **options)
            answer = _Answer(posterior, top, supposed)
            shown = answer.tidy(), answer.text(), answer.document()
            if figure:
                _draw(posterior, plot or "hypotheses", drafts.enter_context(atomic_write(figure)))
            if network:
                write_network(posterior.best(), drafts.enter_context(atomic_write(network)))
        output.show(*shown)


class _Answer:
    """The tables that summarise a posterior, with the ``top`` hypotheses."""

    def __init__(self, posterior: Posterior, top: int, supposed: Supposition | None) -> None:
        self.posterior, self.approximate = posterior, posterior.approximate
        self.supposed = supposed
        self.counterfactual, self.any_approximate = (
            supposed.answer(posterior) if supposed else (pd.DataFrame(), self.approximate)
        )
        links = views.links(posterior).rename(columns={"error": "standard_error"})
        self.links = links if self.approximate else links[["probability"]]
        self.has_one_effect = len(links.index.unique("effect")) == 1
        self.causes = self.links.droplevel("effect") if self.has_one_effect else self.links
        theories = posterior.theories().to_frame("probability")
        self.theories = theories if len(theories) > 1 else theories[:0]
        self.parameters = posterior.parameters().rename_axis(columns=None)
        self.hypotheses = pd.DataFrame()
        try:
            if top:
                self.hypotheses = posterior.hypotheses(top).rename_axis(columns=None)
        except TooLarge as error:
            warn(f"The hypotheses are not listed. {error} --top 0 leaves them out.")

    def tidy(self) -> pd.DataFrame:
        """The counterfactual; or a row for each link, theory or parameter, in that order."""
        if self.supposed:
            return flagged(self.counterfactual, self.any_approximate)
        filled = [table for table in (self.links, self.theories, self.parameters) if len(table)]
        return flagged((filled[0] if filled else self.links).reset_index(), self.approximate)

    def text(self) -> str:
        """All the tables, for the screen."""
        posterior = self.posterior
        tables = {
            "Causes" if self.has_one_effect else "Links": self.causes,
            "Theories": self.theories,
            "Parameters, with 95% intervals": self.parameters,
            "Best hypotheses": self.hypotheses,
        }
        parts = [
            titled(title, table.reset_index(), self.approximate)
            for title, table in tables.items()
            if len(table)
        ]
        if self.supposed:
            parts.insert(0, titled(str(self.supposed), self.counterfactual, self.any_approximate))
        facts = [
            f"Theory: {posterior.theory!r}",
            f"Trials: {len(posterior.trials):,}",
            captioned(f"Log evidence: {float(posterior.log_evidence):.4f}", self.approximate),
            f"Method: {posterior.method}",
        ]
        return "\n\n".join([*parts, "\n".join(facts)])

    def document(self) -> dict[str, object]:
        """All the tables, for JSON."""
        causes = self.causes if self.has_one_effect else self.causes[:0]
        return {
            "causes": causes["probability"].to_dict(),
            "standard_errors": causes["standard_error"].to_dict() if self.approximate else {},
            "links": self.links.reset_index().to_dict("records"),
            "counterfactual": self.counterfactual.to_dict("records"),
            "theories": self.theories["probability"].to_dict(),
            "parameters": self.parameters.reset_index().to_dict("records"),
            "hypotheses": self.hypotheses.reset_index().to_dict("records"),
            "trials": len(self.posterior.trials),
            "log_evidence": float(self.posterior.log_evidence),
            "method": self.posterior.method,
            "approximate": self.any_approximate,
        }


def _show_each(
    theory: Theory,
    trials: Trials,
    by: str,
    supposed: Supposition | None,
    output: Output,
    top: int,
    options: dict[str, Any],
) -> None:
    """Give every participant's answer, or the error that stands in its place."""

    def answer(seen: Trials, top: int = 0) -> _Answer:
        return _Answer(infer(theory, seen, **options), top, supposed)

    if output.as_json:  # only JSON has room for everyone's parameters and hypotheses
        with prints_to_stderr():
            documents, errors = answer_each(trials, by, lambda seen: answer(seen, top).document())
        everything = [
            {"participant": person} | ({"error": error} if error else documents[person])
            for person, error in errors.items()
        ]
        output.show(pd.DataFrame(), "", {"by": by, "participants": everything})
        return
    if supposed:
        with prints_to_stderr():
            tables, errors = answer_each(trials, by, lambda seen: answer(seen).tidy())
        each = {p: pd.DataFrame({"error": [e]}) if e else tables[p] for p, e in errors.items()}
        table = pd.concat(each, names=["participant"]).droplevel(1)
        table = table[sorted(table, key=lambda column: column == "error")]
        output.show(table, titled("Counterfactual", table, "approximate" in table))
        return
    with prints_to_stderr():
        everyone = Everyone(theory, trials, by, options)
        table = everyone.tidy(lambda seen: answer(seen).tidy()) if output.path else pd.DataFrame()
    output.show(table, "" if output.path else everyone.text())


def _draw(posterior: Posterior, kind: str, path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib.pyplot import close

    from .. import plot

    plots: dict[str, Callable[[Posterior], Any]] = {
        "hypotheses": plot.hypotheses,
        "links": plot.hypothesis,
        "beliefs": plot.beliefs,
        "forms": plot.forms,
        "kinds": plot.kinds,
    }
    axes = plots[kind](posterior)
    plot.save(axes, path)
    close(axes.figure)
