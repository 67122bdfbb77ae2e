"""Dealing a dataset's images into train, val and test."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from twostep.base.dataset import SPLITS, Dataset
from twostep.base.errors import TwostepError
from twostep.base.progress import Progress, quietly
from twostep_datasets.inputs import Data, Entry, Location, read_entries, require
from twostep_datasets.lookalikes import connected, equal_keys, same_photos, thumbnails
from twostep_datasets.output import building, write_entries

# What Roboflow and `augment` add to the names of a photo's variants.
_VARIANT_ENDING = re.compile(r"(\.rf\.[0-9a-f]+)?(\.aug\d+)*$")
_IMAGES, _NO_OBJECT = -1, -2  # balanced as the classes are


def split(
    data: Data,
    out: Location,
    *,
    ratios: Sequence[float] = (70, 15, 15),
    related: str | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> dict[str, int]:
    """Pool all images and split them so that each class follows `ratios`. Returns the images in each split.

    Copies and variants of one photo stay together, as do files whose names give the same match for the
    regular expression `related` (its groups, if it has any).
    """
    dataset = Dataset.load(data)
    valid = len(ratios) in (2, 3) and all(0 <= ratio < np.inf for ratio in ratios) and sum(ratios) > 0
    require(valid, "give the shares of train, val and, if wanted, test, such as 70 15 15")
    require(seed >= 0, "the seed cannot be negative")
    shares = {name: ratio / sum(ratios) for name, ratio in zip(SPLITS, ratios, strict=False) if ratio}
    with building(out, dataset) as folder:
        entries = list(read_entries(dataset, progress))
        families = _families(entries, related, progress)
        places = _deal([[entries[one] for one in family] for family in families], list(shares.values()), seed)
        entries = _with_distinct_names(entries)
        dealt = [
            entries[one]._replace(split=list(shares)[place])
            for family, place in zip(families, places, strict=True)
            for one in family
        ]
        if bare := shares.keys() - {entry.split for entry in dealt if entry.rows}:
            raise TwostepError(
                f"{dataset.root}: too few unrelated images ({len(families)}) to give {min(bare)} any labels"
            )
        write_entries(folder, progress(dealt, "Writing", len(dealt)), dataset)
    return {name: sum(entry.split == name for entry in dealt) for name in shares}


def _families(entries: list[Entry], related: str | None, progress: Progress) -> list[list[int]]:
    pairs = equal_keys(enumerate(_VARIANT_ENDING.sub("", entry.stem) for entry in entries))
    if related:
        try:
            matches = [re.search(related, entry.sample.name) for entry in entries]
        except re.error as error:
            raise TwostepError(f"'{related}' is not a regular expression: {error}") from None
        require(any(matches), f"'{related}' matches no file; names are like {entries[0].sample.name}")
        pairs += equal_keys(
            (place, found.groups() or found[0]) for place, found in enumerate(matches) if found
        )
    images = {place: entry.sample.image for place, entry in enumerate(entries) if entry.sample.image}
    places = list(images)
    pairs += [(places[a], places[b]) for a, b in same_photos(thumbnails(list(images.values()), progress))]
    return connected(len(entries), pairs)


def _deal(families: list[list[Entry]], shares: list[float], seed: int) -> list[int]:
    """Each family goes where its classes are furthest behind their shares; the hardest to place go first."""
    holdings = [
        Counter([row.class_id for entry in family for row in entry.rows] or [_NO_OBJECT] * len(family))
        + Counter({_IMAGES: len(family)})
        for family in families
    ]
    totals: Counter[int] = Counter()
    for held in holdings:
        totals.update(held)
    weight = {key: (len(totals) if key == _IMAGES else 1) / total**2 for key, total in totals.items()}
    order = np.random.default_rng(seed).permutation(len(families)).tolist()
    order.sort(
        key=lambda one: (-len(families[one]).bit_length(), min(map(totals.__getitem__, holdings[one])))
    )
    filled: list[Counter[int]] = [Counter() for _ in shares]
    places = [0] * len(families)
    for one in order:
        held = holdings[one]
        # The growth of the squared fill, as in the Sainte-Laguë method of sharing out seats.
        costs = [
            sum(weight[key] * count * (2 * has[key] + count) for key, count in held.items()) / share
            for has, share in zip(filled, shares, strict=True)
        ]
        places[one] = costs.index(min(costs))
        filled[places[one]].update(held)
    return places


def _with_distinct_names(entries: list[Entry]) -> list[Entry]:
    """If two splits use one name, every file goes into a folder named after the split it came from."""
    if len({entry.stem for entry in entries}) == len({(entry.split, entry.stem) for entry in entries}):
        return entries
    return [entry.renamed(f"from_{entry.split}/{entry.sample.name}") for entry in entries]
