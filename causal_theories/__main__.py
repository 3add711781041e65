"""``python -m causal_theories`` is the ``causal-theories`` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="causal-theories")
