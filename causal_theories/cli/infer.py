"""``causal-theories infer``: the posterior, for one learner or for each participant."""

from __future__ import annotations

import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

import click
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, NotConverged, TooLarge
from ..evidence.trials import Trials
from ..files import atomic_write, write_network
from ..inference import Posterior, infer, views
from ..theories.base import Theory
from ..theories.system import GENERAL_ENGINES as ENGINES
from .messages import as_flags, warn
from .options import Output, object_options, output_options, readable, theory_options, trial_options
from .values import file_ending

_PLOTS = {"hypotheses": "hypotheses", "links": "hypothesis", "beliefs": "beliefs", "forms": "forms"}


@click.command("infer")
@trial_options
@object_options
@theory_options
@output_options
@click.option("--top", type=click.IntRange(0), default=5, help="Hypotheses to list.  [default: 5]")
@click.option(
    "--figure", type=file_ending("png", "pdf", "svg"), metavar="FILE", help="Save a picture."
)
@click.option("--plot", type=click.Choice(_PLOTS), help="Which picture.  [default: hypotheses]")
@click.option(
    "--network",
    type=file_ending("xmlbif", "xml", "graphml"),
    metavar="FILE",
    help="Save the best hypothesis, as .xmlbif for pgmpy or as .graphml.",
)
@click.option("--engine", type=click.Choice(ENGINES), default="auto", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, help="For sampling.  [default: 0]")
def command(
    trials: Trials,
    by: str | None,
    theory: Theory,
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
    # No file is replaced until all are complete.
    with ExitStack() as drafts:
        with redirect_stdout(sys.stderr):  # whatever a theory prints must stay out of the answer
            if by:
                shown = _each(theory, trials, by, top, output.as_json, options)
            else:
                posterior = infer(theory, trials, **options)
                answer = _Answer(posterior, top)
                shown = answer.tidy, answer.text(), answer.document()
            if figure:
                _draw(posterior, plot or "hypotheses", drafts.enter_context(atomic_write(figure)))
            if network:
                write_network(posterior.best(), drafts.enter_context(atomic_write(network)))
        output.show(*shown)


class _Answer:
    """The tables that summarise a posterior. ``tidy`` has a row for each link, theory or mean."""

    def __init__(self, posterior: Posterior, top: int) -> None:
        self.posterior = posterior
        links = views.links(posterior).rename(columns={"error": "standard_error"})
        self.links = links if posterior.approximate else links[["probability"]]
        self.effects = list(links.index.unique("effect"))
        theories = posterior.theories().rename("probability").to_frame()
        self.theories = theories if len(theories) > 1 else theories[:0]
        self.parameters = posterior.parameters().rename_axis(columns=None)
        self.hypotheses = pd.DataFrame()
        try:
            if top:
                self.hypotheses = posterior.hypotheses(top).rename_axis(columns=None)
        except TooLarge as error:
            warn(f"The hypotheses are not listed. {error} --top 0 leaves them out.")

    @property
    def causes(self) -> pd.DataFrame:
        """The links, labelled by cause alone where there is one effect."""
        return self.links.droplevel("effect") if len(self.effects) == 1 else self.links

    @property
    def tidy(self) -> pd.DataFrame:
        tables = (self.links, self.theories, self.parameters)
        return next((table for table in tables if len(table)), self.links).reset_index()

    def text(self) -> str:
        posterior = self.posterior
        tables = {
            "Causes" if len(self.effects) == 1 else "Links": self.causes,
            "Theories": self.theories,
            "Parameters, with 95% intervals": self.parameters,
            "Best hypotheses": self.hypotheses,
        }
        mark = " (approximate)" * posterior.approximate
        parts = [
            f"{title}{mark}\n{readable(table.reset_index())}"
            for title, table in tables.items()
            if len(table)
        ]
        facts = (
            f"Theory: {posterior.theory!r}\nTrials: {len(posterior.trials):,}\n"
            f"Log evidence: {posterior.log_evidence:.4f}{mark}\nMethod: {posterior.method}"
        )
        return "\n\n".join([*parts, facts])

    def document(self) -> dict[str, Any]:
        posterior = self.posterior
        causes = self.causes if len(self.effects) == 1 else self.causes[:0]
        return {
            "causes": causes["probability"].to_dict(),
            "standard_errors": causes["standard_error"].to_dict() if posterior.approximate else {},
            "links": _records(self.links),
            "theories": self.theories["probability"].to_dict(),
            "parameters": _records(self.parameters),
            "hypotheses": _records(self.hypotheses),
            "trials": len(posterior.trials),
            "log_evidence": posterior.log_evidence,
            "method": posterior.method,
            "approximate": posterior.approximate,
        }

    def row(self) -> pd.Series:
        """One participant's line of the printed table."""
        links = self.causes["probability"]
        labels = [" -> ".join(link) if isinstance(link, tuple) else link for link in links.index]
        totals = {"log evidence": self.posterior.log_evidence}
        if self.posterior.approximate:
            totals["largest standard error"] = self.posterior.error
        parts = {"P(cause)": links.set_axis(labels), "P(theory)": self.theories["probability"]}
        return pd.concat(parts | {"": pd.Series(totals)})


def _records(table: pd.DataFrame) -> list[Any]:
    return table.reset_index().to_dict("records")


def _each(
    theory: Theory, trials: Trials, by: str, top: int, as_json: bool, options: Any
) -> tuple[Any, str, Any]:
    """The tidy table, text and JSON for all participants. One who fails does not stop the rest."""
    tables, rows, documents = {}, {}, []
    for person, own in trials.groupby(by):
        try:
            answer = _Answer(infer(theory, own, **options), top if as_json else 0)
        except (ImpossibleEvidence, NotConverged, TooLarge) as error:
            warn(f"{by} {person!r}: {error}")
            tables[person] = pd.DataFrame({"error": [as_flags(error)]})
            documents.append({"participant": person, "error": as_flags(error)})
        else:
            tables[person], rows[person] = answer.tidy, answer.row()
            if as_json:
                documents.append({"participant": person} | answer.document())
    if not rows:
        raise BadInput(f"No {by} has an answer. The warnings above say why.")
    tidy = pd.concat(tables, names=["participant"]).droplevel(1)
    tidy = tidy[sorted(tidy, key=lambda column: column == "error")]
    text = readable(pd.DataFrame(rows).T.reindex(list(tables)).rename_axis(by))
    if failed := len(tables) - len(rows):
        text += f"\n\nNo answer for {failed} of {len(tables)}. The warnings say why."
    return tidy, text, {"by": by, "participants": documents}


def _draw(posterior: Posterior, kind: str, path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib.pyplot import close

    from .. import plot

    ax = getattr(plot, _PLOTS[kind])(posterior)
    plot.save(ax, path)
    close(ax.figure)
