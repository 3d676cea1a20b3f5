"""`noctule advise`: each module here has a function `command`, unless its name begins with `_`."""

from pkgutil import iter_modules

from noctule.cli.app import add_commands, new_app

app = new_app("Answer a practical question with one of the field's methods.")
add_commands(
    app, __name__, [module.name for module in iter_modules(__path__) if module.name[0] != "_"]
)
