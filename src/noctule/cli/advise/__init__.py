"""Answer a practical question with one of the field's methods."""

from pkgutil import iter_modules

COMMANDS = [module.name for module in iter_modules(__path__) if module.name[0] != "_"]
