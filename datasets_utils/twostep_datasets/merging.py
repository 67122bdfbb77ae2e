"""Merging classes that look alike into one, for the detector to learn."""

from pathlib import Path

from twostep.base.dataset import Dataset
from twostep.base.files import write_lines
from twostep.base.progress import Progress, quietly
from twostep.base.yamlfile import write_yaml
from twostep_datasets.groups import Grouping, Groups
from twostep_datasets.inputs import Data, Location, read_entries, require
from twostep_datasets.output import YoloWriter, building, format_rows

_MODELS_HELP = """\
The second stage: an entry for each group, under the id that classes.yml maps the group to.
Set each 'model' to your classifier's file; one model may serve every group.
'class_mapping' takes the model's labels to classes. For a model that stores no labels, put
output indices on the left (0: Car), and add 'input_size: [width, height]'."""


def merge(
    data: Data,
    out: Location,
    groups: Groups = (),
    *,
    single_class: str | None = None,
    progress: Progress = quietly,
) -> Grouping:
    """Write the merged dataset with `classes.yml` and a `models.yml` to fill in. Only class fields change.

    `single_class` names one class that takes in all the others.
    """
    dataset = Dataset.load(data)
    require(not (groups and single_class), "give either groups or a single class, not both")
    grouping = Grouping.of(dataset.names, {single_class: dataset.names} if single_class else groups)
    merged_ids = grouping.merged_ids
    with building(out, dataset) as folder:
        writer = YoloWriter(folder, dataset)
        for split, sample, rows in read_entries(dataset, progress):
            writer.add(split, sample.name, format_rows(rows, merged_ids), sample.image)
        writer.finish(grouping.merged_names)
        write_lines(folder / "classes.txt", grouping.merged_names)
        write_yaml(folder / "classes.yml", grouping.as_classes_file())
        _write_models_template(folder / "models.yml", grouping)
    return grouping


def _write_models_template(path: Path, grouping: Grouping) -> None:
    entries = {
        ids[0]: {
            "model": "classifier.onnx",
            "class_mapping": {grouping.names[i]: grouping.names[i] for i in ids},
        }
        for ids in grouping.members.values()
        if len(ids) > 1
    }
    write_yaml(path, entries, _MODELS_HELP)
