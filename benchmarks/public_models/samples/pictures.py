"""Crops of scikit-image's photographs, and pages of text made from the words of its licence."""

import random
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from benchmarks.public_models import sources
from benchmarks.public_models.samples.saving import Sample

_COUNT = 24
# A photograph, and the centre and the side of a square in it.
Place = tuple[str, int, int, int]


def faces() -> list[Sample]:
    return _crops([("astronaut.png", 224, 122, 150), ("astronaut.png", 224, 122, 120), ("camera.png", 232, 150, 130)])


def eyes() -> list[Sample]:
    return _crops([("astronaut.png", 203, 101, 44), ("astronaut.png", 246, 103, 44), ("chelsea.png", 172, 115, 110)])


def people() -> list[Sample]:
    return _crops([("astronaut.png", 230, 200, 330), ("camera.png", 230, 240, 380), ("astronaut.png", 230, 150, 240)])


def hands() -> list[Sample]:
    """The only hands in these photographs are a cameraman's, in gloves."""
    return _crops([("camera.png", 250, 215, 110), ("camera.png", 250, 215, 170), ("camera.png", 230, 240, 300)])


def lines() -> list[Sample]:
    """Every third line is upside down, for the model that tells which are."""
    chance = random.Random(0)
    made = [_printed((192, 48), chance.randint(24, 32), 1, chance) for _ in range(_COUNT)]
    return [line.rotate(180 * (index % 3 == 2)) for index, line in enumerate(made)]


def paragraphs() -> list[Sample]:
    """They are turned in all four directions."""
    chance = random.Random(0)
    return [_printed((224, 224), chance.randint(11, 17), 9, chance).rotate(90 * index) for index in range(_COUNT)]


def pages() -> list[Sample]:
    chance, made = random.Random(0), list[Sample]()
    for name in ("coffee.png", "chelsea.png", "rocket.jpg", "astronaut.png") * 2:
        page = Image.new("RGB", (608, 800), "white")
        page.paste(_printed((400, 40), 24, 1, chance), (50, 40))
        page.paste(_printed((510, 330), 12, chance.randint(10, 18), chance), (50, 90))
        page.paste(_photograph(name).resize((chance.randint(250, 400), 240)), (chance.randint(60, 160), 450))
        made.append(page)
    return made


def words() -> list[str]:
    [licence] = sources.scikit_image().parent.glob("scikit_image-*.dist-info/**/LICENSE.txt")
    return [word for word in licence.read_text().split() if word.isascii() and word.isalpha()]


def _printed(size: tuple[int, int], height: int, rows: int, chance: random.Random) -> Image.Image:
    paper, text = Image.new("RGB", size, (chance.randint(215, 255),) * 3), words()
    for row in range(rows):
        start = chance.randrange(len(text) - 20)
        line = " ".join(text[start : start + 20]).lower()
        ImageDraw.Draw(paper).text((6, 6 + 1.4 * height * row), line, "black", ImageFont.load_default(height))
    return paper


def _photograph(name: str) -> Image.Image:
    return Image.open(sources.scikit_image() / "data" / name).convert("RGB")


def _crops(places: Sequence[Place]) -> list[Sample]:
    chance, made = random.Random(0), list[Sample]()
    for index in range(_COUNT):
        name, *centre, side = places[index % len(places)]
        x, y = (round(each + side * chance.uniform(-0.08, 0.08)) for each in centre)
        half = round(side * chance.uniform(0.45, 0.58))
        turned = _photograph(name).rotate(chance.uniform(-12, 12), Image.Resampling.BILINEAR, center=(x, y))
        crop = turned.crop((x - half, y - half, x + half, y + half))
        made.append(crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if index % 2 else crop)
    return made
