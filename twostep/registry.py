"""Finding plugins through entry points. Only a plugin that is asked for is imported."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from twostep.base.errors import PluginError, blaming, listing, suggestion
from twostep.base.files import refuse_oversized
from twostep.engines.runtime import Runtime


@dataclass(frozen=True)
class Registry:
    kind: str
    suffixes: Mapping[str, str]
    """Plugins for the model suffixes that are not themselves a plugin's name."""

    def installed(self) -> list[EntryPoint]:
        return sorted(entry_points(group=f"twostep.{self.kind}s"), key=lambda entry: entry.name)

    def default_for(self, model: Path) -> str:
        suffix = model.suffix.lower().removeprefix(".")
        return self.suffixes.get(suffix, suffix)

    def factory(self, name: str) -> Callable[..., Any]:
        installed = self.installed()
        offers = [entry for entry in installed if entry.name == name]
        if not offers:
            hint = suggestion(name, [entry.name for entry in installed])
            raise PluginError(f"no {self.kind} plugin named '{name}' is installed; {hint}")
        # A built-in keeps its name, so that installing a package cannot change what a run does.
        offers = [entry for entry in offers if package_of(entry) == "twostep"] or offers
        if len(offers) > 1:
            packages = listing(map(package_of, offers))
            raise PluginError(
                f"the {self.kind} plugin '{name}' is offered by {packages}; uninstall all but one"
            )
        with blaming(f"plugin '{name}'", "cannot be imported", PluginError):
            return offers[0].load()

    def create(self, name: str, options: Mapping[str, Any], runtime: Runtime, **offered: Any) -> Any:
        """Call a plugin with `options`, and with whichever of the rest its signature names."""
        factory = self.factory(name)
        if isinstance(model := offered.get("model"), Path):
            refuse_oversized(model)
        offered |= {"device": runtime.device, "threads": runtime.threads, "runtime": runtime}
        with blaming(f"plugin '{name}'", f"cannot load {offered.get('model') or 'itself'}", PluginError):
            # Annotations may name what is imported for type checkers alone.
            parameters = inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
            arguments = {key: offered[key] for key in parameters if _is_wanted(parameters[key], offered)}
            _check_arguments(
                name, parameters, {**arguments, **options}, own=parameters.keys() - offered.keys()
            )
            return factory(**{**arguments, **options})


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else "unknown"


def _is_wanted(parameter: inspect.Parameter, offered: Mapping[str, Any]) -> bool:
    """A value that the user did not give leaves the plugin's own default in place."""
    if parameter.name not in offered:
        return False
    required = parameter.default is parameter.empty
    return offered[parameter.name] is not None or (required and parameter.name != "model")


def _check_arguments(
    name: str, parameters: Mapping[str, inspect.Parameter], arguments: Mapping[str, Any], own: set[str]
) -> None:
    kinds = {parameter.kind for parameter in parameters.values()}
    for key in arguments:
        if key not in parameters and inspect.Parameter.VAR_KEYWORD not in kinds:
            hint = suggestion(key, sorted(own)) if own else "it takes none"
            raise PluginError(f"plugin '{name}' has no option '{key}'; {hint}")
    for key, parameter in parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if key not in arguments and parameter.default is parameter.empty and not is_variadic:
            wanted = "a model ('model:' in models.yml, or --model)" if key == "model" else f"the option {key}"
            raise PluginError(f"plugin '{name}' needs {wanted}")


CLASSIFIERS = Registry(
    "classifier",
    {
        "h5": "keras",
        "hdf5": "keras",
        "pt": "efficientnet",
        "pth": "efficientnet",
        "safetensors": "efficientnet",
    },
)
DETECTORS = Registry(
    "detector",
    {
        "pt": "yolo",
        "pth": "yolo",
        "safetensors": "yolo",
        "weights": "darknet",
        "json": "saved",
        "jsonl": "saved",
    },
)
