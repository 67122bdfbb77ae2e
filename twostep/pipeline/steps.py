"""Loading the entries of `models.yml` as steps, each checked against its model."""

from dataclasses import dataclass
from pathlib import Path

from twostep.base.crops import CropStyle
from twostep.base.errors import TwostepError
from twostep.base.files import read_lines
from twostep.config.locations import locate_classifier
from twostep.config.merging import Merging
from twostep.config.routing import Route, read_key, read_route
from twostep.config.schema import MODELS_FILE, Entry, read_entries
from twostep.engines.runtime import Runtime
from twostep.pipeline.classifier import DEFAULT_INPUT_SIZE, Classifier
from twostep.registry import CLASSIFIERS

_HUB_PREFIX = "timm/"


@dataclass(frozen=True)
class View:
    """A classifier and the crops that it gets. Entries with equal views share their answers."""

    classifier: Classifier
    size: tuple[int, int]
    style: CropStyle


@dataclass(frozen=True)
class Step:
    entry: Entry
    route: Route
    view: View
    files: list[Path]
    """The model and label files that the entry names."""


def load_steps(folder: Path, merging: Merging, runtime: Runtime) -> list[Step]:
    entries = read_entries(folder)
    # Keys come first, so that a slip in the last entry does not wait for every model to load.
    keys = [read_key(key, merging, f"{folder / MODELS_FILE}: {key}") for key in entries]
    loader, steps = _Loader(folder, runtime), []
    for key, (written, entry) in zip(keys, entries.items(), strict=True):
        where = f"{folder / MODELS_FILE}: {written}"
        view, labels, files = loader.load(entry, where)
        route = read_route(key, entry, labels, merging.names, where, view.classifier.title)
        steps.append(Step(entry, route, view, files))
    return steps


class _Loader:
    """Loads each model once, however many entries name it."""

    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self._folder, self._runtime = folder, runtime
        self._classifiers: dict[str, Classifier] = {}
        self._labels: dict[tuple[View, object], list[str]] = {}

    def load(self, entry: Entry, where: str) -> tuple[View, list[str], list[Path]]:
        given, files = entry.labels, []
        if isinstance(given, str):
            files.append(Path(locate_classifier(given, self._folder, where)))
            given = tuple(read_lines(files[0]))
        plugin, model = self._plugin_and_model(entry, where)
        try:
            classifier = self._classifier(plugin, model, entry)
            size = entry.input_size or classifier.input_size or DEFAULT_INPUT_SIZE
            if classifier.input_size not in (None, size):
                takes = list(classifier.input_size or ())
                raise TwostepError(f"input_size is {list(size)}, but {classifier.title} takes {takes}")
            view = View(classifier, size, entry.crop or classifier.crop or CropStyle())
            if (view, given) not in self._labels:
                self._labels[view, given] = list(classifier.output_labels(size, given))
        except TwostepError as error:
            raise type(error)(f"{where}: {error}") from error
        return view, self._labels[view, given], [model, *files] if isinstance(model, Path) else files

    def _plugin_and_model(self, entry: Entry, where: str) -> tuple[str, Path | str | None]:
        if entry.model is None:
            return str(entry.plugin), None
        may_be_a_name = entry.plugin is not None or entry.model.startswith(_HUB_PREFIX)
        model = locate_classifier(entry.model, self._folder, where, may_be_a_name)
        if isinstance(model, str):
            return entry.plugin or "efficientnet", model
        return entry.plugin or ("keras" if model.is_dir() else CLASSIFIERS.default_for(model)), model

    def _classifier(self, plugin: str, model: Path | str | None, entry: Entry) -> Classifier:
        resolved = model.resolve() if isinstance(model, Path) else model
        identity = repr((plugin, resolved, sorted(entry.options.items()), entry.logits))
        for known in (identity, f"{identity} at {entry.input_size}"):
            loaded = self._classifiers.get(known)
            if loaded is None:
                break
            if entry.input_size is None or loaded.input_size in (None, entry.input_size):
                return loaded
        created = CLASSIFIERS.create(
            plugin, entry.options, self._runtime, model=model, input_size=entry.input_size
        )
        title = f"plugin '{plugin}'" + (f" ({entry.model})" if entry.model else "")
        return self._classifiers.setdefault(known, Classifier(created, title, entry.logits))
