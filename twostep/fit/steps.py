"""The steps of a `fit`, in order. Each leaves its result in the output folder, so that a rerun goes on."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic

import twostep_datasets
from twostep.base.dataset import Dataset
from twostep.base.files import write_file
from twostep.base.yamlfile import write_yaml
from twostep.config.locations import DETECTOR_FILE, INT8_DETECTOR_FILE, locate_source
from twostep.config.merging import read_merging
from twostep.config.routing import BACKGROUND
from twostep.config.schema import CLASSES_FILE
from twostep.evaluation.run import Evaluation, evaluate
from twostep.fit.budget import QUICK_RANKING, Budget, affordable, time_an_image
from twostep.fit.preparing import choose_groups, crop_settings, refuse_early, without_unlabelled_test
from twostep.fit.settings import USUAL_MINUTES, FitRecipe
from twostep.fit.thresholds import CLASSIFIER_ONNX, Rule, choose_rule, write_models
from twostep.networks.classifier import read_classifier
from twostep.networks.store import read_network, save_network
from twostep.pipeline import Pipeline
from twostep.report import write_report
from twostep.training.classifier.folder import CropFolder
from twostep.training.classifier.train import CLASSIFIER_FILE, train_classifier
from twostep.training.detector.examples import dataset_identity, read_examples
from twostep.training.detector.train import train_detector
from twostep.training.export.checks import AccuracyLost
from twostep.training.export.classifier import export_classifier
from twostep.training.export.detector import export_int8_detector, resized
from twostep.training.run_folder import SETTINGS_FILE, claim_or_resume
from twostep.training.settings import (
    SILENT,
    Display,
    ExportOptions,
    Resources,
)
from twostep_datasets.groups import Grouping

WORK = "work"

_DETECTOR_SHARE = 0.68  # of the time that is left for the two trainers
_MINING_SHARE = 0.05  # of the whole budget, as are those below
_CLOSING_SHARE = 0.08
_CLOSING_SECONDS = 20
_LEAST_TRAINING_SECONDS = 1
_INT8_SECONDS = 30
_INT8_VALIDATION_IMAGES = 50  # on fewer, chance hides a loss of half a point


def fit(
    dataset: Dataset, out: Path, recipe: FitRecipe, resources: Resources, display: Display = SILENT
) -> Evaluation:
    """Fill `out` with a two-step model, and return its result on `test`, or on `val` if there is none."""
    started = monotonic()
    inputs = [place for places in dataset.sources.values() for place in places]
    dataset = without_unlabelled_test(dataset, display)
    refuse_early(dataset, recipe, resources)
    settings = dataset_identity(dataset) | recipe.model_dump()
    claim_or_resume(out, settings, *inputs, record=f"{WORK}/{SETTINGS_FILE}")
    budget = Budget(resources.minutes or USUAL_MINUTES, out / WORK / "seconds.json", started)
    run = _Fit(dataset, out, recipe, resources, display, budget)
    detector = run.adopt_detector if recipe.weights else run.train_detector
    for step in (run.group, detector, run.quantise, run.mine, run.train_classifier, run.choose_thresholds):
        budget.once(step.__name__, step)
    return run.report()


@dataclass(frozen=True)
class _Fit:
    dataset: Dataset
    out: Path
    recipe: FitRecipe
    resources: Resources
    display: Display
    budget: Budget

    @property
    def work(self) -> Path:
        return self.out / WORK

    @property
    def grouping(self) -> Grouping:
        return Grouping.of(self.dataset.names, self.work / "groups.yml")

    def group(self) -> None:
        groups = choose_groups(self.dataset, self.recipe, self.display).groups
        write_yaml(self.work / "groups.yml", {"groups": groups})
        for name, members in groups.items():
            self.display.say(f"Group {name}: {', '.join(members)}")

    def train_detector(self) -> None:
        merged, run = _emptied(self.work / "merged"), self.work / "detector"
        twostep_datasets.merge(self.dataset, merged, self.grouping.groups, progress=self.display.progress)
        resources = self._training_resources(_DETECTOR_SHARE)
        train_detector(Dataset.load(merged), run, self.recipe.for_detector(), resources, self.display)
        write_file(self.out / DETECTOR_FILE, (run / DETECTOR_FILE).read_bytes())
        write_yaml(self.out / CLASSES_FILE, self.grouping.as_classes_file())

    def adopt_detector(self) -> None:
        """Its classes are folded by `groups` as it runs."""
        source = locate_source(Path(str(self.recipe.weights)))
        if source.suffix.lower() == ".onnx":
            write_file(self.out / "detector.onnx", source.read_bytes())
        else:
            save_network(resized(read_network(source), self.recipe.img_size), self.out / DETECTOR_FILE)
        write_yaml(
            self.out / CLASSES_FILE, {"names": list(self.dataset.names), "groups": self.grouping.groups}
        )

    def quantise(self) -> None:
        seconds = self.budget.total * _MINING_SHARE
        if self.recipe.weights or not self.recipe.int8 or seconds < _INT8_SECONDS:
            return
        shares = dict.fromkeys(("train", "val"), seconds / 4)
        merged = affordable(Dataset.load(self.work / "merged"), shares, self._cpu_pace())
        network, out = read_network(self.out / DETECTOR_FILE), self.out / INT8_DETECTOR_FILE
        training, validation = (read_examples(merged, split) for split in ("train", "val"))
        if len(validation) < _INT8_VALIDATION_IMAGES:
            self.display.say(f"No int8 detector: {len(validation)} val images are too few to check one")
            return
        try:
            result = export_int8_detector(network, out, training, validation, ExportOptions().max_drop / 100)
            self.display.say(f"{out}: {result}")
        except AccuracyLost as loss:
            self.display.say(str(loss))

    def mine(self) -> None:
        seconds = self.budget.total * _MINING_SHARE
        pace = 2 * self._cpu_pace()  # as long again for the crops
        portion = affordable(self.dataset, {"train": 0.8 * seconds, "val": 0.2 * seconds}, pace)
        twostep_datasets.crop(
            portion,
            _emptied(self.work / "crops"),
            splits=["train", "val"],
            weights=self.out,
            seed=self.recipe.seed,
            progress=self.display.progress,
            **crop_settings(portion, self.recipe),
        )

    def train_classifier(self) -> None:
        crops, run = CropFolder.load(self.work / "crops"), self.work / "classifier"
        train_classifier(crops, run, self.recipe.for_classifier(), self._training_resources(1), self.display)
        write_file(self.out / CLASSIFIER_FILE, (run / CLASSIFIER_FILE).read_bytes())
        export_classifier(read_classifier(self.out / CLASSIFIER_FILE), self.out / CLASSIFIER_ONNX, half=True)

    def choose_thresholds(self) -> None:
        merging = read_merging(self.out, self._load(two_steps=False).names, self.out)

        def load(rule: Rule) -> Pipeline:
            write_models(self.out, merging, rule)
            return self._load(two_steps=True)

        pace = time_an_image(load(Rule()), self.dataset, ranked=True)
        portion = affordable(self.dataset, {"val": self.budget.left / 6}, pace)
        has_background = BACKGROUND in CropFolder.load(self.work / "crops").labels
        write_models(self.out, merging, rule := choose_rule(portion, load, has_background))
        self.display.say(str(rule))

    def report(self) -> Evaluation:
        pipeline, split = self._load(two_steps=True), "test" if "test" in self.dataset.splits else "val"
        pace = time_an_image(pipeline, self.dataset, ranked=True)
        scoring_seconds = self.budget.left / 2  # the rest is for the report's pictures
        portion = affordable(self.dataset, {split: scoring_seconds}, pace)
        title = f"{self.out.absolute().name} + second step"
        result = evaluate(
            pipeline, portion, split, title=title, ranking=QUICK_RANKING, progress=self.display.progress
        )
        if (scored := len(portion.samples(split))) < (total := len(self.dataset.samples(split))):
            note = f"Time allowed for {scored:,} of {total:,} images; twostep test scores them all."
            result = replace(result, notes=[*result.notes, note])
        write_report(self.out, result)
        return result

    def _load(self, two_steps: bool) -> Pipeline:
        return Pipeline.load(
            self.out, two_steps, device=self.resources.device, threads=self.resources.threads
        )

    def _cpu_pace(self) -> float:
        """The detector's seconds an image on the CPU, where int8 and cropping run whatever the device."""
        return time_an_image(Pipeline.load(self.out, False, threads=self.resources.threads), self.dataset)

    def _training_resources(self, share: float) -> Resources:
        spare = self.budget.left - self.budget.total * _CLOSING_SHARE - _CLOSING_SECONDS
        return self.resources.model_copy(update={"minutes": max(spare * share, _LEAST_TRAINING_SECONDS) / 60})


def _emptied(folder: Path) -> Path:
    """Without what an interrupted step left there."""
    shutil.rmtree(folder, ignore_errors=True)
    return folder
