"""All of a picture or a text counts, and those that belong together are held out together."""

import re
import struct
import zlib
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import pipeline as bo
from pipeline.inputs.pictures.picture import Picture
from tests import encoders
from tests.detection.rates import flagged
from tests.release.record_third import cropping_encoder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def saved(image, kind, **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def surfaces(count, seed, blot=None):
    """Of 16:9, with values from 0 to 1."""
    values = np.linspace(0.3, 0.9, 64) + np.random.default_rng(seed).normal(0, 0.03, (count, 36, 64))
    if blot is not None:
        values[:, 8:28, blot] = 0.05
    return values.clip(0, 1)


def deep_colour_png(values):
    """Pillow cannot write one."""
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


DEPTHS = {
    "8 bits": lambda values: Image.fromarray((255 * values).round().astype(np.uint8)),
    "12 bits": lambda values: saved(Image.fromarray((4095 * values).round().astype(np.uint16)), "PNG"),
    "12 bits in colour": lambda values: deep_colour_png(np.dstack([(4095 * values).round()] * 3)),
    "thermal": lambda values: saved(Image.fromarray((29_000 + 900 * values).astype(np.uint16)), "TIFF"),
    "0 to 1.2": lambda values: saved(Image.fromarray(np.float32(1.2 * values)), "TIFF"),
    "−1 to 1": lambda values: saved(Image.fromarray(np.float32(2 * values - 1)), "TIFF"),
}


@pytest.fixture(scope="module")
def cropping(tmp_path_factory):
    return cropping_encoder(tmp_path_factory.mktemp("cropping"))


@pytest.mark.parametrize("depth", DEPTHS)
def test_a_blot_at_the_edge_counts_in_any_depth_and_on_one_scale(depth, cropping, tmp_path):
    def pictures(values):
        return list(map(DEPTHS[depth], values))

    bo.NetworkDetector(cropping).fit(pictures(surfaces(120, 0))).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved")
    assert flagged(detector, pictures(surfaces(60, 1))) < 0.2
    for edge in (slice(0, 8), slice(56, 64)):
        assert flagged(detector, pictures(surfaces(10, 2, edge))) == 1
    # A scale for each picture would undo this.
    assert flagged(detector, pictures(0.7 * surfaces(10, 3))) == 1
    encoder = detector._detector.representation.encoder
    seen = encoder.with_preparation(Picture.of(pictures(surfaces(1, 4))[0], 0)).content()
    assert np.corrcoef(np.asarray(seen)[..., 0].ravel(), surfaces(1, 4).ravel())[0, 1] > 0.999
    assert np.ptp(np.asarray(seen)) > 150


@pytest.mark.parametrize("depth", ["12 bits", "12 bits in colour"])
def test_twelve_bits_look_as_eight_do(depth, cropping):
    features = []
    for as_picture in (DEPTHS["8 bits"], DEPTHS[depth]):
        detector = bo.NetworkDetector(cropping).fit(list(map(as_picture, surfaces(40, 0))))
        features.append(detector.features(list(map(as_picture, surfaces(5, 1)))))
    # A few pixels round to the next grey.
    torch.testing.assert_close(*features, atol=1 / 255, rtol=0)


@pytest.mark.parametrize("depth", ["12 bits", "0 to 1.2", "−1 to 1"])
def test_a_depth_that_no_training_picture_had_is_named(depth):
    with pytest.raises(bo.InputError, match="no training picture showed which are black and white"):
        Picture.of(DEPTHS[depth](surfaces(1, 0)[0]), 0).content()


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP", "PNG"])
def test_several_pages_are_refused(kind):
    first, second = map(DEPTHS["8 bits"], [surfaces(1, 0)[0], surfaces(1, 1, slice(0, 30))[0]])
    with pytest.raises(bo.InputError, match="has 2 pages or frames"):
        Picture.of(saved(first, kind, save_all=True, append_images=[second]), 0).content()


def test_a_cameras_preview_is_no_page():
    picture = DEPTHS["8 bits"](surfaces(1, 0)[0]).convert("RGB")
    assert Picture.of(saved(picture, "MPO", save_all=True, append_images=[picture]), 0).content().size == (64, 36)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_a_turned_tiff_is_upright(tmp_path, compression, tag, turns):
    upright = np.asarray(DEPTHS["8 bits"](surfaces(1, 0)[0]))
    Image.fromarray(np.rot90(upright, turns)).save(tmp_path / "a.tif", tiffinfo={274: tag}, compression=compression)
    np.testing.assert_array_equal(np.asarray(Picture.of(tmp_path / "a.tif", 0).content())[..., 0], upright)


def objects(count, seed):
    return np.random.default_rng(seed).uniform(40, 160, (count, 4, 4, 3))


def photograph(thing):
    return Image.fromarray(thing.clip(0, 255).astype(np.uint8)).resize((32, 32), Image.Resampling.BILINEAR)


def exposures(count, seed):
    return [photograph(gain * thing) for thing in objects(count, seed) for gain in (0.9, 1.0, 1.1, 1.2)]


def films(count, seed):
    steps = np.random.default_rng(seed).normal(0, 1.5, (count, 60, 4, 4, 3))
    return [photograph(frame) for film in objects(count, seed)[:, None] + steps.cumsum(1) for frame in film]


def test_exposures_of_one_object_are_held_out_together(tiny_vit, tmp_path):
    known = exposures(80, 0)
    for place, picture in enumerate(known):
        picture.save(tmp_path / f"exposure{place % 4}_object{place // 4}.png")
    new = exposures(100, 1)
    unaided = bo.NetworkDetector(tiny_vit).fit(tmp_path)
    assert unaided.how_calibrated_.startswith("320 of 320 inputs lie in")
    for given in (tmp_path, sorted(tmp_path.iterdir())):
        assert flagged(bo.NetworkDetector(tiny_vit).fit(given, groups=r"object(\d+)"), new) < 0.08
    assert flagged(unaided, new) < 0.12
    each_alone = bo.NetworkDetector(tiny_vit).fit(known, groups=range(320))
    assert flagged(each_alone, new) > 0.15
    with pytest.raises(bo.InputError, match=r"finds nothing in exposure0_object0\.png"):
        bo.NetworkDetector(tiny_vit).fit(tmp_path, groups=r"tile(\d+)")


def test_frames_are_held_out_in_their_order(tiny_vit, tmp_path):
    for place, picture in enumerate(films(8, 0)):
        picture.save(tmp_path / f"frame_{place}.png")
    detector = bo.NetworkDetector(tiny_vit).fit(tmp_path)
    assert detector.how_calibrated_.startswith("Neighbouring inputs")
    told = bo.NetworkDetector(tiny_vit).fit(tmp_path, time=r"\d+")
    new = films(10, 1)[::6]
    pd.testing.assert_frame_equal(detector.assess(new), told.assess(new))
    assert flagged(bo.NetworkDetector(tiny_vit).fit(tmp_path, groups=r"\d+"), new) > 0.9 > flagged(detector, new)


def questions(count, seed):
    things = "card loan account payment transfer refund statement deposit mortgage pension cheque invoice fee"
    deeds = "cancel renew check dispute track freeze print raise lower split delay confirm move"
    people = "sister landlord employer son lawyer bank dentist partner school neighbour"
    places = "Spain Japan Canada Kenya Peru Norway India Egypt Chile Italy"
    random = np.random.default_rng(seed)
    blanks = [random.choice(words.split(), count) for words in (deeds, things, people, deeds, things, places)]
    return ["Can I {} the {} of my {}, and {} a {} in {}?".format(*words) for words in zip(*blanks, strict=True)]


def test_edited_copies_of_a_text_are_held_out_together(minilm):
    edits = [f"{text} {end}" for text in questions(100, 0) for end in ("", "Thanks.", "Please help.", "Regards")]
    with pytest.warns(UserWarning, match="sets of near-duplicates"):
        detector = bo.NetworkDetector(minilm).fit(list(np.random.default_rng(0).permutation(edits)))
    assert flagged(detector, questions(150, 1)) < 0.1
    assert flagged(detector, ["How do I bake rye bread?", "The northern lights are green."]) == 1


@pytest.mark.parametrize("option", ["groups", "time"])
def test_a_column_gives_the_groups_or_the_time_of_texts(tiny_bert, tmp_path, option):
    frame = pd.DataFrame({"text": [text for text, _ in encoders.texts(200)], "Thread": np.arange(200) // 4})
    frame.to_csv(tmp_path / "texts.csv", index=False)
    detector = bo.NetworkDetector(tiny_bert, column="text")
    p_values = []
    for inputs, given in ((frame, frame["Thread"]), (frame, "thread"), (tmp_path / "texts.csv", "thread")):
        p_values.append(detector.fit(inputs, **{option: given}).assess(frame)["p_value"].tolist())
        assert re.match("As (groups were|a time was) given", detector.how_calibrated_)
    assert p_values[0] == p_values[1] == p_values[2]
    with pytest.raises(bo.InputError, match="names no column"):
        detector.fit(frame["text"].tolist(), **{option: "thread"})


def test_calibration_texts_that_also_train_are_scored_without_themselves(tiny_bert):
    known = [text for text, _ in encoders.texts(300, seed=0)]
    new = [text for text, _ in encoders.texts(300, seed=1)]
    assert flagged(bo.NetworkDetector(tiny_bert, "nearest_cosine").fit(known, known[:150]), new) < 0.12


FAMILIAR = " ".join(encoders.TOPICS.values())


def documents(count, words, seed, vocabulary=FAMILIAR):
    """The number of `words` in each is drawn from that range."""
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(vocabulary.split(), random.integers(*words))) for _ in range(count)]


@pytest.mark.parametrize("scorer", ["views", "nearest_cosine"])
@pytest.mark.parametrize("words", [(40, 80), (8, 80)], ids=["long", "mixed"])
def test_all_of_a_long_text_counts_and_its_length_does_not(tiny_bert, tmp_path, scorer, words):
    """The encoder takes 32 tokens."""
    bo.NetworkDetector(tiny_bert, scorer).fit(documents(400, words, 0)).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved")
    [strange] = documents(1, (60, 61), 0, encoders.STRANGE)
    for lengths in (words, (200, 300), (1500, 1600)):
        assert flagged(detector, documents(80, lengths, 1)) < 0.15
    for form in ("{0} {1}", "{1} {0}", "{0} {1} {0}"):
        assert flagged(detector, [form.format(text, strange) for text in documents(10, (200, 300), 2)]) == 1
    both = [*documents(2, (200, 300), 3), "milk soup"]
    np.testing.assert_allclose(
        detector.assess(both)["score"], [detector.assess([text])["score"][0] for text in both], rtol=1e-4
    )


def test_a_script_that_the_tokeniser_lacks_is_refused_and_a_stray_text_in_it_is_left_out(tiny_bert):
    known = [text for text, _ in encoders.texts(200)]
    thai = ["ฉันต้องการ ยกเลิกบัตร", "โอนเงิน ไปต่างประเทศ"]
    with pytest.raises(bo.InputError, match=r"lacks the script of 40 of the 240 texts.*multilingual"):
        bo.NetworkDetector(tiny_bert).fit(known + thai * 20)
    with pytest.warns(UserWarning, match="left out 1 text"):
        assert flagged(bo.NetworkDetector(tiny_bert).fit([*known, thai[0], "milk 😀 😀 😀"]), thai) == 1
