"""Annotation files as people really have them, and some that nobody should."""

import json
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from PIL import Image, ImageOps

import twostep_datasets
from made_datasets import boxes_in, photo, put, yaml_in
from support import refusal, succeed, twostep

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
CSV = HEADER + "a.jpg,64,48,Traffic sign,10,20,30,40\n"
XML = (
    "<annotation><filename>a.jpg</filename><size><width>64</width><height>48</height></size><object>"
    "<name>Traffic sign</name><bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>"
    "</object></annotation>"
)


def coco(**annotation):
    images = [{"id": 7, "file_name": "C:\\photos\\a.jpg", "width": 64, "height": 48}]
    parent = {"id": 0, "name": "signs", "supercategory": "none"}
    categories = [parent, {"id": 5, "name": "Traffic sign", "supercategory": "signs"}]
    annotations = [{"image_id": 7, "category_id": 5, "bbox": [10, 20, 20, 20]} | annotation]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def dataloop(*more):
    corners = [{"x": 30, "y": 20}, {"x": 10, "y": 40}]
    boxes = [
        {"type": "box", "label": "Traffic sign", "coordinates": corners + angle} for angle in ([], *more)
    ]
    return json.dumps({"filename": "/a.jpg", "annotations": boxes})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.csv", "\ufeff" + CSV.replace("\n", "\r\n") + ",,,,,,,\r\n"),
        ("l.csv", "sep=;\n" + CSV.replace(",", ";")),
        ("l.csv", "Signs\n\n" + CSV.replace(",", "\t").replace("class", " Class ")),
        ("l.csv", "class,xmin,xmax,ymin,ymax,filename\nTraffic sign,10,30.0,20,40,a.png\n"),
        ("l.csv", HEADER + "a.jpg,640,480,Traffic sign,100,200,300,400\n"),
        ("a.xml", XML.encode("utf-16")),
        ("a.xml", XML.replace("a.jpg", "old name.jpg").replace("64", "0")),
        ("b.xml", XML.replace("<annotation>", '<annotation xmlns="urn:voc">')),
        ("l.json", coco()),
        ("l.json", coco(image_id="7", bbox=["10", "20", "20", "20"], iscrowd=None)),
        ("a.json", dataloop([30.0])),
        ("a.txt", "Traffic sign 10 20 30 40\n"),
        ("labels/a.txt", "\ufeffTraffic sign, 10, 20, 30, 40\r\n\r\n"),
    ],
)
def test_many_ways_to_write_one_box(name, content):
    photo("src/images/a.jpg")
    put(f"src/{name}", content)
    put("src/._junk.xml", b"\0\5")
    succeed("data", "convert", "src", "--out", "out")
    assert yaml_in("out/data.yaml")["names"] == ["Traffic sign"]
    assert boxes_in("out")["train/a.jpg"][1] == pytest.approx(np.array([[10, 20, 30, 40]]), abs=0.001)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.xml",
            '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><annotation>&b;</annotation>',
            "DOCTYPE",
        ),
        ("a.xml", XML[:-5], "not usable XML"),
        ("a.xml", XML.replace("11", "1,5"), "object 1: expected a number"),
        ("a.xml", XML.replace("Traffic sign", ""), "needs a class name"),
        ("a.xml", XML.replace("64", "48"), "gives 48×48 as the size"),
        ("a.xml", XML.replace("11", "50"), "ends before it starts"),
        pytest.param("l.json", "[" * 100_000, "not valid JSON", id="deep"),
        ("l.json", coco()[:-1] + ', "annotations": []}', "'annotations' is repeated"),
        ("l.json", coco(category_id=6), "unknown category_id 6"),
        ("l.json", coco(bbox=[1, 2, 3]), "annotations: 0: bbox"),
        ("l.json", coco(bbox=[1, 2, 3, float("nan")]), "finite"),
        ("l.json", coco(bbox=[0.1, 0.2, 0.3, 0.4]), "fractions"),
        ("l.json", coco(bbox=[1, 2, 3, 1e308]), "far outside"),
        ("l.json", coco(bbox=[100, 200, 3, 4]), "outside the image"),
        ("l.csv", CSV + "a.jpg,64,48,traffic sign,1,2,3,4", "another spelling of 'Traffic sign'"),
        ("l.csv", CSV.replace("10", "10,5"), "line 2: has 9 fields"),
        ("l.csv", CSV.replace("a.jpg", "../outside.jpg"), "is not in"),
        ("l.csv", CSV.replace("sign", "señal").encode("cp1252"), "not UTF-8"),
        ("l.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/1,0,1,0,1", "no class-descriptions"),
        ("l.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m\v\x1b1,0,1,0,1", r"names '/m\x0b\x1b1'"),
        ("l.csv", CSV.replace("c sign", "c\u2028sign"), "needs a class name in plain text"),
        ("a.txt", "0 30 30 10 10", "line 1: the box ends before it starts"),
        ("a.txt", "0 0.9 10 20 30 40", "not 6 fields"),
    ],
)
def test_a_faulty_file_is_named_and_nothing_is_written(name, content, cause):
    photo("src/a.jpg")
    photo("outside.jpg")
    message = refusal("data", "convert", put(f"src/{name}", content).parent, "--out", "out")
    assert name in message
    assert cause in message
    assert not Path("out").exists()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("to", ["yolo", "coco"])
def test_boxes_drawn_on_the_stored_pixels_are_turned_with_the_photo(orientation, to):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[20:40, 10:30] = 255
    exif = Image.Exif()
    exif[0x112] = orientation
    put("src/l.csv", CSV)
    Image.fromarray(pixels).save("src/a.jpg", exif=exif)
    twostep_datasets.convert("src", "between", to=to)
    twostep_datasets.convert("between", "out")
    image = Image.open("out/images/train/a.jpg")
    rows, columns = np.nonzero(np.asarray(ImageOps.exif_transpose(image))[..., 0] > 127)
    [box] = boxes_in("out")["train/a.jpg"][1]
    assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.01)
    assert image.size == ((64, 48) if to == "yolo" else (48, 64))


def test_a_missing_image_is_reported_and_equal_stems_get_their_own_labels():
    for name in "1.jpg", "1.png", normalize("NFD", "표.jpg"):
        photo(f"photos/{name}")
    rows = [f"{name},64,48,{name},1,2,30,40\n" for name in ("1.jpg", "1.png", "표.jpg", "gone.jpg")]
    put("labels/val.csv", HEADER + "".join(rows))
    assert "--images" in refusal("data", "convert", "labels/val.csv", "--out", "out")
    outcome = twostep("data", "convert", "labels/val.csv", "--images", "photos", "--out", "out")
    assert outcome.status == 1
    assert "'gone.jpg' is not in" in outcome.err
    found = boxes_in("out")
    assert [names for names, _ in found.values()] == [["1.jpg"], ["1.png"], ["표.jpg"]]
    assert [(name[:4], name[-4:]) for name in found] == [("val/", ".jpg"), ("val/", ".png"), ("val/", ".jpg")]


def test_a_name_that_fits_two_images_is_not_guessed():
    photo("src/x/a.jpg")
    photo("src/y/deeper/a.jpg")
    put("src/l.csv", CSV)
    assert "could be any of" in refusal("data", "convert", "src", "--out", "out")


def test_two_formats_or_two_files_for_one_image_need_a_choice():
    photo("src/a.jpg")
    put("src/a.xml", XML)
    put("src/all.csv", CSV)
    put("src/train.csv", CSV)
    assert "choose one with --from" in refusal("data", "convert", "src", "--out", "out")
    assert "annotated twice" in refusal("data", "convert", "src", "--from", "csv", "--out", "out")
    assert "1 box of 1 class" in succeed("data", "convert", "src", "--from", "voc", "--out", "out")


def test_names_that_differ_in_case_are_two_classes_when_both_are_named():
    photo("src/a.jpg")
    put("src/a.txt", "k 1 2 30 40\nK 5 6 30 40\n")
    assert twostep_datasets.convert("src", "out", classes=["k", "K"]).boxes == {"k": 1, "K": 1}


def test_corner_rows_keep_their_ids_or_take_the_listed_names():
    photo("src/images/val/a.jpg")
    put("src/labels/val/a.txt", "2 10 20 30 40\n")
    assert twostep_datasets.convert("src", "ids").names == ["0", "1", "2"]
    put("src/classes.txt", "Car\nTaxi\nVan\n")
    twostep_datasets.convert("src", "named")
    assert boxes_in("named")["val/a.jpg"][0] == ["Van"]


def test_cub_takes_classes_from_its_label_file():
    photo("src/images/x/a.jpg")
    files = {
        "images": "9 x/a.jpg",
        "bounding_boxes": "9 10 20 20 20",
        "classes": "1 Tern\n2 Gull",
        "image_class_labels": "9 2",
    }
    for name, text in files.items():
        put(f"src/{name}.txt", text)
    report = twostep_datasets.convert("src", "out")
    assert (report.names, report.boxes) == (["Tern", "Gull"], {"Gull": 1})
