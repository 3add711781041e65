"""A game in plain text, for language models and for people."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from string import Template
from typing import Any

from ..active.answers import Question
from ..active.game import Episode, Game, IllegalMove
from ..errors import BadInput, counted, require_known
from ..evidence.kinds import Trial
from ..evidence.notation import label_links
from ..networks.states import BINARY
from ..numerics import Seed
from .moves import read_move

PROMPT = """\
$task

You have $budget. On each turn, end your reply with one move, on a line of its own:
$moves
A move that cannot be read costs a turn. You may answer early."""
"""The default. It says nothing of how causes combine, or of how reliable they are."""

_MOST_LISTED = 30  # tests or candidates, in one message


class TextGame:
    """A `Game` that is played by reading and writing.

    Parameters
    ----------
    prompt
        The first message. In it, ``$task``, ``$objects``, ``$budget`` and ``$moves`` are filled in,
        and ``$$`` is a dollar sign.

    Attributes
    ----------
    messages
        All that was said in this episode, each with a ``role`` and ``content`` as chat models take
        them. The game is the ``"user"``.
    """

    def __init__(self, game: Game, prompt: str = PROMPT) -> None:
        if not isinstance(game, Game) or not isinstance(prompt, str):
            raise BadInput("TextGame takes a Game, and a prompt as text.")
        parts = {
            "task": _task(game),
            "objects": ", ".join(game.space.objects if game.space.placing else game.space.states),
            "budget": counted(game.budget, "test"),
            "moves": _moves(game),
        }
        template = Template(prompt)
        mend = "For a dollar sign, write $$."
        require_known(template.get_identifiers(), parts, "name in the prompt:", mend)
        self.game, self.prompt = game, template.safe_substitute(parts)
        self.messages: list[dict[str, str]] = []

    @property
    def transcript(self) -> str:
        """The messages as one text, in which each line of a reply begins with ``>``."""
        return "\n".join(
            "\n".join(f"> {line}" for line in message["content"].splitlines() or [""])
            if message["role"] == "assistant"
            else message["content"]
            for message in self.messages
        )

    @property
    def result(self) -> Episode | None:
        """The episode with its transcript, once it is over."""
        episode = self.game.result
        return episode and dataclasses.replace(episode, transcript=self.transcript)

    def reset(self, seed: Seed = None, truth: Any = None) -> str:
        """Begin an episode, as `Game.reset` does, and return the prompt."""
        self.game.reset(seed, truth)
        self.messages = []
        return self._say("\n".join([self.prompt, *self._offer()]))

    def step(self, reply: str) -> str:
        """Make the last move in a reply, and return what the game says to it."""
        game = self.game
        game.require_in_progress()
        self.messages.append({"role": "assistant", "content": str(reply)})
        try:
            move = read_move(game, reply)
        except IllegalMove as error:
            game.lose_turn()
            said = f"That move cannot be made. {error}"
        else:
            if move.is_answer:
                game.answer(move.content)
                said = "That is your answer."
            else:
                said = self.describe(game.step(move.content))
        if game.result is not None:
            return self._say(f"{said} The game is over.")
        if not game.turns_left:
            return self._say(f"{said} No tests are left, so give your answer.")
        return self._say(
            "\n".join([f"{said} {counted(game.turns_left, 'test')} left.", *self._offer()])
        )

    def describe(self, trial: Trial) -> str:
        """What a test showed. Override this to fit a cover story."""
        if trial.places_objects:
            lit = trial.as_placement(str(self.game.space.effect)).outcome
            placed = ", ".join(trial.names) or "nothing"
            return f"With {placed} on it, the machine {'comes on' if lit else 'stays off'}."
        forced = trial.test_label().removeprefix("do(").removesuffix(")")
        return f"You set {forced or 'nothing'}, and see {trial.outcome_label() or 'nothing else'}."

    def play(self, agent: Callable[[str], str], *, seed: Seed = None, truth: Any = None) -> Episode:
        """Play an episode. On each turn the agent is given the `transcript`, and nothing else."""
        self.reset(seed, truth)
        episode = self.game.play_out(lambda: agent(self.transcript), self.step)
        return dataclasses.replace(episode, transcript=self.transcript)

    def _say(self, text: str) -> str:
        self.messages.append({"role": "user", "content": text})
        return text

    def _offer(self) -> list[str]:
        """A line about the available tests, where they are limited and may have changed."""
        game = self.game
        if game.available is None or (self.messages and not callable(game.available)):
            return []
        return [f"The tests that you can run: {'; '.join(game.tests()) or 'none'}."]


def _task(game: Game) -> str:
    space, answers = game.space, game.answers
    if space.placing:
        lines = [
            f"There is a machine, and these objects: {', '.join(space.objects)}.",
            "In a test, you put any of them on the machine and see whether it comes on.",
        ]
    else:
        variables = [
            name if states == BINARY else f"{name} ({' or '.join(map(str, states))})"
            for name, states in space.states.items()
        ]
        lines = [f"A device has these variables: {', '.join(variables)}."]
        if BINARY in space.states.values():
            lines[0] += " Off is 0, and on is 1."
        lines.append("In a test, you set any of them and see what the others do.")
    if space.hidden:
        lines.append(f"You can neither see nor set {', '.join(space.hidden)}.")
    if answers.candidates and len(answers.candidates) <= _MOST_LISTED:
        lines.append(answers.wording or "Find out which of these is true:")
        lines += [f"  {line}" for line in answers.described()]
    elif isinstance(answers, Question):
        lines.append(answers.wording or "Find the answer, which is written as in the example.")
    elif answers.are_causes:
        lines.append("Find out which objects affect the machine.")
    else:
        lines.append("Find out which variables directly affect which.")
    return "\n".join(lines)


def _moves(game: Game) -> str:
    """How to write each move. The examples are made of the first names, whatever the truth."""
    space, answers = game.space, game.answers
    if space.placing:
        test = ", ".join(space.objects[:2])
    else:
        name, states = next(iter(space.states.items()))
        test = f"{name}={states[-1]}"
    links = [link for problem in space.problems for link in problem.links]
    if answers.candidates and (
        len(answers.candidates) <= _MOST_LISTED or isinstance(answers, Question)
    ):
        answer = next(iter(answers.candidates))
    elif answers.are_causes and not (answers.signs_in_doubt or answers.candidates):
        answer = test
    else:
        answer = label_links(dict.fromkeys(links[:1], True))
    lines = [f"  test: {test}", f"  answer: {answer}"]
    lines.append("These are examples. A list has commas in it, and an empty one is 'nothing'.")
    if answers.signs_in_doubt:
        lines.append("For a link that prevents its effect, write -| in place of ->.")
    return "\n".join(lines)
