"""One effect and many possible causes.

`theory` is what users write, and `problem` binds it to trials. `data` holds the trials as numbers,
and `model` adds the parameters. Two engines sum a model exactly: `enumeration`, and `elimination`
on the factors that `factoring` builds. `planning` chooses between them. Past their reach,
`particles` samples.
"""
