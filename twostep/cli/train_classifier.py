"""Train a classifier on crops, score one, or try one on a few images.

CROPS is a folder written by 'twostep data crop', or any folder with a subfolder for each class (alone, or
under train, val and test). The best model is calibrated and written to DIR/classifier.safetensors with its
labels and crop settings. Repeating the command resumes an interrupted run. It needs the 'train' extra.

examples:
  twostep train-classifier crops --out runs/shared --minutes 10
  twostep train-classifier crops --out runs/cars --classes Car Taxi --architecture efficientnet-b1
  twostep train-classifier crops --weights runs/shared/classifier.safetensors --test
  twostep train-classifier --weights runs/shared/classifier.safetensors --predict a.jpg b.jpg
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from twostep.base.errors import TwostepError, require_extra
from twostep.cli.data.common import add_list
from twostep.cli.terminal import say, show_table
from twostep.cli.training_options import TERMINAL, add_recipe, add_run, chosen
from twostep.training.settings import USUAL_CLASSIFIER, ClassifierRecipe, Resources

if TYPE_CHECKING:
    from twostep.networks.cards import ClassifierCard
    from twostep.training.classifier.scoring import Predict

_SHOWN_GUESSES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("crops", type=Path, nargs="?", metavar="CROPS", help="the folder of crops")
    add_run(parser, needs_out=False)
    add(
        "--architecture",
        metavar="NAME",
        help=f"a network of timm or efficientnet-pytorch (default: {USUAL_CLASSIFIER})",
    )
    add("--weights", metavar="W", help="a classifier to start from, or 'none' (default: ImageNet's weights)")
    add_list(parser, "--classes", "CLASS", "train on only these, as for one group")
    add(
        "--img-size",
        "--img",
        type=int,
        metavar="N",
        help="the input size (default: the size of the crops, or 128)",
    )
    add("--mirror", action="store_true", help="mirror crops at random; wrong for left and right classes")
    add("--no-balance", dest="balance", action="store_false", help="do not draw rare classes more often")
    add_recipe(parser, ClassifierRecipe)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead(
        "--test",
        nargs="?",
        const="test",
        metavar="SPLIT",
        help="score --weights on this split (default: test) instead of training",
    )
    instead("--predict", type=Path, nargs="+", metavar="IMAGE", help="print what --weights takes these for")


def run(args: argparse.Namespace) -> None:
    recipe, resources = chosen(ClassifierRecipe, args), chosen(Resources, args)
    if (args.test or args.predict) and not args.weights:
        raise TwostepError("--test and --predict need the classifier's file as --weights")
    if not (args.predict or (args.crops and (args.test or args.out))):
        raise TwostepError("give a folder of crops with --out or --test, or images with --predict")
    require_extra("train", "train-classifier")
    if args.predict:
        _predict(args.predict, *_load(Path(args.weights), resources))
    elif args.test:
        _test(args.crops, args.test, *_load(Path(args.weights), resources))
    else:
        _train(args.crops, args.out, recipe, resources)


def _train(crops: Path, out: Path, recipe: ClassifierRecipe, resources: Resources) -> None:
    from twostep.training.classifier.folder import CropFolder
    from twostep.training.classifier.train import CLASSIFIER_FILE, train_classifier

    best = train_classifier(CropFolder.load(crops), out, recipe, resources, TERMINAL)
    say(f"\n{out / CLASSIFIER_FILE}: epoch {best.number}, val accuracy {best.scores['accuracy']:.1%}")


def _load(weights: Path, resources: Resources) -> tuple[Predict, ClassifierCard]:
    from twostep.engines.torch import TorchEngine
    from twostep.networks.classifier_checkpoint import read_any_classifier
    from twostep.training.hardware import Hardware

    network = read_any_classifier(weights, {})
    engine = TorchEngine(network, Hardware(resources).runtime)
    return lambda crops: engine(crops)[0], network.card


def _test(crops: Path, split: str, predict: Predict, card: ClassifierCard) -> None:
    from twostep.training.classifier.folder import CropFolder
    from twostep.training.classifier.scoring import class_means, predict_all, score_answers

    answers, truth = predict_all(predict, CropFolder.load(crops).crops(split, card.labels), card.input_size)
    accuracies = class_means(answers.argmax(axis=1) == truth, truth)
    rows = [
        (card.labels[label], (truth == label).sum(), f"{share:.1%}") for label, share in accuracies.items()
    ]
    show_table(["Class", "Crops", "Accuracy"], rows)
    say(f"\nMean accuracy of the classes on {split}: {score_answers(answers, truth)['accuracy']:.1%}")


def _predict(images: list[Path], predict: Predict, card: ClassifierCard) -> None:
    from twostep.training.classifier.folder import Crop

    for path in images:
        [answer] = predict(Crop(path, 0).read(card.input_size)[None])
        best = answer.argsort()[::-1][:_SHOWN_GUESSES]
        say(f"{path}: " + ", ".join(f"{card.labels[label]} {answer[label]:.1%}" for label in best))
