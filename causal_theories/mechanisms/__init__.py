"""Networks stated as mechanisms: rates, functions and forms.

A table lists every pattern of a variable's parents. A mechanism is asked only about the patterns
that occur, so it can have forty causes, or an effect that is a number. As everywhere, the last
axis of an array is a batch, which here may run over hypotheses as well as over parameters.
"""
