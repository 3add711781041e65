"""A game as a Gymnasium environment. Importing this registers ``causal_theories/Game-v0``."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

import numpy as np

from ..active.game import Game, IllegalMove
from ..errors import BadInput, require_known
from ..networks.states import find_state
from ..numerics import Array

try:
    import gymnasium
    from gymnasium import spaces
except ImportError as error:
    raise ImportError(
        "GameEnv needs Gymnasium. Install it with: pip install 'causal-theories[gymnasium]'"
    ) from error

Observed = dict[str, Any]
Info = dict[str, Any]


class GameEnv(gymnasium.Env):
    """A `Game` with numbered actions: first each of ``tests``, then each of ``answers``.

    An observation has ``turns_left``, and the arrays ``forced`` and ``seen``, with a row for each
    trial and a column for each of ``variables``. An entry is 0 for no value, and otherwise 1 plus
    the place of the state: 1 for off, and 2 for on.

    An answer ends the episode, and its accuracy is the only reward. A test that is not available
    costs a turn, and with no turns left it ends the episode. ``info["action_mask"]`` marks what is
    allowed. The last step has the `Episode` in ``info["result"]``.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(self, game: Game) -> None:
        if not isinstance(game, Game):
            raise BadInput(f"GameEnv takes a Game, not {game!r}.")
        self.game = copy.copy(game)  # several environments may be made from one game
        self._answers = game.answers.each()
        self._test_places = {test: place for place, test in enumerate(game.all_tests.each)}
        self.tests = list(game.all_tests.labels)
        self.answers = [game.answers.write(game.answers.read(each)) for each in self._answers]
        self.variables = list(game.space.states)
        self.action_space = spaces.Discrete(len(self.tests) + len(self.answers))
        sizes = np.tile([1 + len(each) for each in game.space.states.values()], (game.budget, 1))
        self.observation_space = spaces.Dict(
            forced=spaces.MultiDiscrete(sizes),
            seen=spaces.MultiDiscrete(sizes),
            turns_left=spaces.Discrete(game.budget + 1),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observed, Info]:
        """Begin an episode. A seed sets the same task as in `Game.reset`, as does a ``truth``."""
        super().reset(seed=seed)
        require_known(options or {}, ["truth"], "option")
        self.game.reset(self.np_random if seed is None else seed, (options or {}).get("truth"))
        return self._observed(), {"action_mask": self._mask()}

    def step(self, action: Any) -> tuple[Observed, float, bool, bool, Info]:
        """Run a test, or give an answer."""
        if not self.action_space.contains(action):
            last = len(self.tests) + len(self.answers) - 1
            raise BadInput(f"An action is a whole number from 0 to {last}, not {action!r}.")
        game, action = self.game, int(action)
        if action >= len(self.tests):
            game.answer(self._answers[action - len(self.tests)])
        else:
            try:
                game.step(game.all_tests.each[action])
            except IllegalMove:
                game.lose_turn()
        info: Info = {"action_mask": self._mask()}
        if game.result is None:
            return self._observed(), 0.0, False, False, info
        return self._observed(), game.result.accuracy, True, False, info | {"result": game.result}

    def _observed(self) -> Observed:
        game, space = self.game, self.game.space
        forced, seen = np.zeros((2, game.budget, len(self.variables)), np.int64)
        for turn, trial in enumerate(game.trials):
            row = trial.as_observation(space.objects, space.effect, ())
            for array, values in ((forced, row.do), (seen, row.seen)):
                for name, value in values:
                    place = find_state(space.states[name], value)
                    array[turn, self.variables.index(name)] = 0 if place is None else 1 + place
        return {"forced": forced, "seen": seen, "turns_left": np.int64(game.turns_left)}

    def _mask(self) -> Array:
        mask = np.zeros(len(self.tests) + len(self.answers), np.int8)
        mask[len(self.tests) :] = 1
        if self.game.turns_left and callable(self.game.available):
            offered = (self._test_places.get(test) for test in self.game.offer().each)
            mask[[place for place in offered if place is not None]] = 1
        elif self.game.turns_left:
            mask[:] = 1
        return mask


gymnasium.register("causal_theories/Game-v0", entry_point=f"{__name__}:GameEnv")
