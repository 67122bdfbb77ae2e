"""Draw the sample pictures beside this file: `python twostep/bundled/draw_samples.py`."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SCENES = {
    "junction.jpg": ["stop", "do_not_turn_r"],
    "kerb.jpg": ["no_parking", "parking", "do_not_stop"],
    "one_way.jpg": ["do_not_enter", "warning", "do_not_turn_l"],
}

WIDTH, HEIGHT, HORIZON = 640, 480, 330
SIGN = 400  # signs are drawn this large, then reduced
POSTS = (95, 150, 420), (545, 135, 415), (255, 100, 345)  # x, the sign's side, and where it stands
RED, BLUE, YELLOW, WHITE, BLACK = "#b81f28", "#174fa8", "#e8b616", "#e9e9e6", "#1c1c1e"


def draw_sign(name: str) -> Image.Image:
    sign = Image.new("RGBA", (SIGN, SIGN))
    pen, middle = ImageDraw.Draw(sign), (SIGN / 2, SIGN / 2)

    def write(text: str, size: int, colour: str) -> None:
        pen.text(middle, text, colour, ImageFont.load_default(size), "mm", stroke_width=size // 28)

    if name == "stop":
        pen.regular_polygon((*middle, 214), 8, fill=RED, outline=WHITE, width=10)
        write("STOP", 135, WHITE)
    elif name == "do_not_enter":
        pen.circle(middle, 198, RED)
        pen.rectangle((50, 165, 350, 235), WHITE)
    elif name == "warning":
        pen.regular_polygon((*middle, 200), 4, 45, YELLOW, BLACK, 10)
        pen.polygon([(168, 110), (200, 82), (232, 110), (206, 262), (194, 262)], BLACK)
        pen.circle((200, 300), 20, BLACK)
    elif name == "parking":
        pen.rounded_rectangle((35, 0, 365, 399), 24, BLUE, WHITE, 10)
        write("P", 330, WHITE)
    else:
        pen.circle(middle, 198, WHITE, RED, 42)
        if name.startswith("do_not_turn"):
            side = 1 if name.endswith("_r") else -1
            stem, head = [(-55, 110), (-55, -40), (50, -40)], [(40, -100), (125, -40), (40, 20)]
            pen.line([(200 + side * x, 200 + y) for x, y in stem], BLACK, 50, "curve")
            pen.polygon([(200 + side * x, 200 + y) for x, y in head], BLACK)
        else:
            write("P" if name == "no_parking" else "S", 300, BLACK)
        pen.line((80, 80, 320, 320), RED, 34)
    return sign


def draw_street(rng: np.random.Generator) -> Image.Image:
    sky = np.linspace((120, 165, 220), (235, 238, 240), HEIGHT).astype(np.uint8)
    street = Image.fromarray(np.repeat(sky[:, None], WIDTH, axis=1))
    pen = ImageDraw.Draw(street)
    pen.rectangle((0, HORIZON, WIDTH, HEIGHT), "#6f8450")
    for x in rng.uniform(0, WIDTH, 14):
        crown = rng.normal((x, HORIZON - rng.uniform(30, 110)), (26, 34), (260, 2))
        for leaf in crown.tolist():
            pen.circle(leaf, rng.uniform(3, 9), tuple(int(rng.integers(5, 12)) * part for part in (6, 10, 4)))
    pen.polygon([(290, HORIZON), (350, HORIZON), (WIDTH, HEIGHT), (0, HEIGHT)], "#5b5c60")
    for y in (340, 372, 425):
        pen.line((320, y, 320, y + (y - HORIZON) // 3 + 8), WHITE, (y - HORIZON) // 20 + 2)
    return street.filter(ImageFilter.GaussianBlur(1.2))


def draw_scene(names: list[str], rng: np.random.Generator) -> Image.Image:
    scene = draw_street(rng)
    for name, (x, side, foot) in zip(names, POSTS, strict=False):
        top = int(rng.integers(60, 130))
        ImageDraw.Draw(scene).line((x, top + side // 2, x, foot), "#8b8d90", side // 14)
        sign = draw_sign(name).resize((side, side), Image.Resampling.LANCZOS)
        scene.paste(sign, (x - side // 2, top), sign)
    return scene


if __name__ == "__main__":
    folder = Path(__file__).with_name("samples")
    folder.mkdir(exist_ok=True)
    for seed, (file, signs) in enumerate(SCENES.items()):
        draw_scene(signs, np.random.default_rng(seed)).save(folder / file, quality=88)
