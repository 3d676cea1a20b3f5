"""A Noctule policy for a set-up that starts its scheduler with the `pybatsim` command.

pybatsim schedulers/underPybatsim.py -s tcp://127.0.0.1:28000 -o '{"order": "spf", "out": "run"}'

The launcher takes the class's name from the file's: `fooBar.py` must hold `FooBar`.
"""

from noctule import as_pybatsim

UnderPybatsim = as_pybatsim("easy")  # or your own subclass of Policy, and any setting of `serve`
