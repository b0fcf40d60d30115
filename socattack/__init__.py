"""Find out whether a text classifier survives the way people spell online.

The names in `__all__` are the public surface. Each is imported when it is first used, so that
`import socattack` loads neither torch nor TextAttack.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from socattack.api.audit import audit as audit
    from socattack.api.comparison import compare as compare
    from socattack.api.explore import explore as explore
    from socattack.api.harden import harden as harden
    from socattack.api.results import Result as Result
    from socattack.api.results import Run as Run
    from socattack.api.results import load_run as load_run
    from socattack.api.single import attack as attack
    from socattack.attacks.ensemble import Ensemble as Ensemble
    from socattack.attacks.recipe import Attack as Attack
    from socattack.attacks.respelling import perturb as perturb
    from socattack.constraints import Constraints as Constraints
    from socattack.defenses.backstop import Backstop as Backstop
    from socattack.defenses.defended import defend as defend
    from socattack.defenses.folder import load_model as load_model
    from socattack.defenses.normalizer import Normalizer as Normalizer
    from socattack.defenses.normalizer import normalize as normalize
    from socattack.errors import InputError as InputError
    from socattack.errors import ModelError as ModelError
    from socattack.text import Edit as Edit
    from socattack.text import Word as Word
    from socattack.transforms.catalog import spellings as spellings
    from socattack.transforms.kinds import Spelling as Spelling
    from socattack.victims.load import prompted as prompted
    from socattack.victims.load import served as served

_HOMES = {
    "Attack": "attacks.recipe",
    "Backstop": "defenses.backstop",
    "Constraints": "constraints",
    "Edit": "text",
    "Ensemble": "attacks.ensemble",
    "InputError": "errors",
    "ModelError": "errors",
    "Normalizer": "defenses.normalizer",
    "Result": "api.results",
    "Run": "api.results",
    "Spelling": "transforms.kinds",
    "Word": "text",
    "attack": "api.single",
    "audit": "api.audit",
    "compare": "api.comparison",
    "defend": "defenses.defended",
    "explore": "api.explore",
    "harden": "api.harden",
    "load_model": "defenses.folder",
    "load_run": "api.results",
    "normalize": "defenses.normalizer",
    "perturb": "attacks.respelling",
    "prompted": "victims.load",
    "served": "victims.load",
    "spellings": "transforms.catalog",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'socattack' has no attribute {name!r}")
    return getattr(import_module(f"socattack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
