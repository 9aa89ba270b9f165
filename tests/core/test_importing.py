import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from decoct import DecoctError
from decoct.imports import ImportOptions
from decoct.packing import example_chunks, folder_chunks
from decoct_core.data.readers import read_imported
from decoct_core.importing import labelling, limits, pictures
from decoct_core.importing.corrections import correct
from decoct_core.importing.importer import import_dataset
from decoct_core.importing.pictures import read_picture
from decoct_core.importing.stored import read_rows
from tests.uploads import (
    CLASSES,
    IMAGES,
    LABELS,
    class_folders,
    encoded,
    flat,
    imported,
    npz,
    parquet,
    table,
    tarred,
    written,
    zipped,
)

NAMES = np.array(CLASSES)[LABELS]
STRAYS = {
    ".DS_Store": b"x",
    "__MACOSX/cat/._img0.png": b"x",
    "cat/Thumbs.db": b"x",
    "cat/._img0.png": b"x",
    "desktop.ini": b"x",
}
TRAIN, TEST = range(12), range(12, 18)


def renamed(files, change):
    return {change(name): content for name, content in files.items()}


FORMS = {
    "zip": zipped(class_folders()),
    "tar.gz": tarred(class_folders()),
    "tar.xz, backwards": tarred(dict(reversed(class_folders().items())), "w:xz"),
    "wrapped, with strays": zipped(renamed(class_folders() | STRAYS, "./my photos/v2/{}".format)),
    "only a train folder": class_folders(prefix="train/"),
    "Windows names": zipped(renamed(class_folders(), lambda name: name.upper().replace("/", "\\"))),
    "macOS names": tarred(renamed(class_folders(), lambda name: unicodedata.normalize("NFD", name))),
    "nested folders": renamed(class_folders(), lambda name: name.replace("/", "/2024/")),
    "csv": flat() | {"labels.csv": table()},
    "tsv with paths": zipped(
        flat() | {"meta/Labels.TSV": table("Path\tClass", "C:\\Users\\me\\images\\IMG{row}.PNG\t{label}")}
    ),
    "no heading, no extensions": flat() | {"l.csv": table("", "img{row},{label}")},
    "a spreadsheet's": flat()
    | {
        "l.csv": (
            "\ufeffMy photos;;\n;;\n" + table("Nr;Label;Bild", '{row}; {label} ;"img{row}.png"') + ";;\n"
        ).replace("\n", "\r\n")
    },
    "UTF-16": flat() | {"l.tsv": table("a\tb", "img{row}.png\t{label}").encode("utf-16")},
    "a table over wrong folders": renamed(flat(""), "dog/{}".format) | {"l.csv": table()},
    "parquet": parquet(),
    "npz": npz(images=IMAGES, labels=NAMES),
    "npz of floats, channels first": npz(
        X=IMAGES.transpose(0, 3, 1, 2) / 255, y=np.eye(3)[LABELS], classes=CLASSES
    ),
    "npz in parts": npz(x1=IMAGES[:5], y1=NAMES[:5], x2=IMAGES[5:], y2=NAMES[5:], image_ids=LABELS),
    "npz of 16 bits": npz(
        images=IMAGES.astype(np.uint16) * 257, labels=LABELS.astype(float), class_names=CLASSES
    ),
    "arrays": b"".join(example_chunks(list(zip(IMAGES, LABELS, strict=True)), CLASSES)),
}
SPLIT_FORMS = {
    "val": class_folders(TRAIN, "Training_Set/") | class_folders(TEST, "VAL/"),
    "doubled": class_folders(TRAIN, "seg_train/seg_train/") | class_folders(TEST, "seg_test/seg_test/"),
    "three": class_folders(range(6), "train/")
    | class_folders(range(6, 12), "valid/")
    | class_folders(TEST, "test/"),
    "splits in classes": renamed(class_folders(TRAIN), lambda n: n.replace("/", "/train/"))
    | renamed(class_folders(TEST), lambda n: n.replace("/", "/test/")),
    "two tables": flat() | {"train.csv": table(rows=TRAIN), "test.csv": table(rows=TEST)},
    "a column": flat()
    | {
        "l.csv": table("file,label,split", "img{row}.png,{label},train", TRAIN)
        + table("", "img{row}.png,{label},Test", TEST)
    },
    "a table for both": flat("train/", TRAIN) | flat("test/", TEST) | {"train_test_labels.csv": table()},
    "shards": {
        "data/train-0-of-2.parquet": parquet(range(5)),
        "data/train-1-of-2.parquet": parquet(range(5, 12)),
        "data/test-0.parquet": parquet(TEST),
    },
    "MedMNIST": npz(
        train_images=IMAGES[:12],
        train_labels=LABELS[:12, None],
        test_images=IMAGES[12:],
        test_labels=LABELS[12:, None],
        classes=CLASSES,
    ),
}


def test_every_image_keeps_its_pixels_its_class_and_its_name():
    manifest, dataset = imported(class_folders())
    assert (manifest.classes, manifest.shape) == (["café", "cat", "猫"], (3, 10, 12))
    assert (manifest.train_counts, manifest.test_counts, manifest.test_held_out) == ([5] * 3, [1] * 3, True)
    images, labels = (
        np.concatenate([getattr(each, part) for each in (dataset.train, dataset.test)])
        for part in ("images", "labels")
    )
    for file, image, label in zip(dataset.files, images, labels, strict=True):
        assert class_folders()[file] == encoded(image.transpose(1, 2, 0))
        assert file.startswith(manifest.classes[label])
    assert manifest.mean == pytest.approx(dataset.train.images.mean((0, 2, 3)) / 255, abs=1e-4)
    assert manifest.std == pytest.approx(dataset.train.images.std((0, 2, 3)) / 255, abs=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_the_same_images_give_the_same_digest_in_any_form(form):
    manifest, _ = imported(FORMS[form])
    assert (manifest.digest, manifest.left_out) == (imported(class_folders())[0].digest, [])


@pytest.mark.parametrize("form", SPLIT_FORMS)
def test_a_given_split_is_kept_in_any_form(form):
    (manifest, _), (clean, _) = (
        imported(SPLIT_FORMS[form]),
        imported(class_folders(TRAIN, "train/") | class_folders(TEST, "test/")),
    )
    assert (manifest.digest, manifest.test_counts, manifest.test_held_out) == (clean.digest, [2] * 3, False)


def test_a_packed_folder_is_the_folder_with_its_links_followed(tmp_path):
    folder = written(class_folders() | STRAYS, tmp_path / "photos")
    (folder / "cat").rename(tmp_path / "elsewhere")
    (folder / "cat").symlink_to(tmp_path / "elsewhere")
    (folder / "cat/circle").symlink_to(folder)
    (folder / "cat/gone.png").symlink_to(tmp_path / "gone")
    for manifest, _ in (imported(folder), imported(b"".join(folder_chunks(folder)))):
        assert (manifest.digest, [each.file for each in manifest.left_out]) == (
            imported(class_folders())[0].digest,
            ["cat/gone.png"],
        )


def test_another_pixel_label_or_split_is_another_digest():
    files = class_folders()
    moved = renamed(files, lambda name: name.replace("cat/img0", "café/img0"))
    changed = files | {"cat/img0.png": encoded(IMAGES[0] // 2)}
    assert len({imported(each)[0].digest for each in (files, moved, changed, SPLIT_FORMS["val"])}) == 4


def test_labels_with_gaps_are_three_classes_with_those_names():
    assert imported(npz(images=IMAGES, labels=np.array([17, 0, 4])[LABELS]))[0].classes == ["0", "4", "17"]


@pytest.mark.parametrize("name", ["train", "Icon"])
def test_a_class_may_be_called_like_a_split_or_a_stray(name):
    files = renamed(class_folders(), lambda path: path.replace("cat/", f"{name}/")) | {"Icon\r": b""}
    manifest, _ = imported(files)
    assert (manifest.classes, manifest.left_out) == (["café", name, "猫"], [])


def test_names_in_another_encoding_stay_apart_and_merged_spellings_are_named():
    files = renamed(class_folders(), lambda path: path.replace("cat", "B\udce4r").replace("café", "B\udcf6r"))
    assert imported(files)[0].classes == ["B%E4r", "B%F6r", "猫"]
    manifest, _ = imported(class_folders() | {"Cat/one.png": encoded(IMAGES[0])})
    assert (manifest.classes, manifest.notes) == (["café", "cat", "猫"], ["'Cat' and 'cat' are one class."])
    western = flat() | {"l.csv": table().replace("猫", "Bär").encode("cp1252")}
    assert imported(western)[0].classes == ["Bär", "café", "cat"]


def test_a_number_is_one_class_in_any_spelling_and_a_missing_value_is_none():
    cells = ["17", "17.0", "1.7E+01", "１７", "4", "4,00", "4\0", "NaN", "#DIV/0!", "NA"]
    lines = "\n".join(f"img{row}.png;{cell}" for row, cell in enumerate(cells))
    manifest, _ = imported(flat(rows=range(10)) | {"l.csv": lines})
    assert (manifest.classes, manifest.train_counts, manifest.left_out_count) == (["4", "17"], [2, 3], 3)


def test_a_column_that_counts_the_rows_is_not_taken_for_the_files():
    files = {f"{row}.png": encoded(image) for row, image in enumerate(IMAGES)}
    lines = [
        f"{number},{row},{NAMES[row]}" for number, row in enumerate([99, *reversed(range(18))]) if row != 99
    ]
    assert (
        imported(files | {"l.csv": "\n".join([",id,label", "0,99,cat", *lines])})[0].digest
        == imported(class_folders())[0].digest
    )


@pytest.mark.parametrize(
    "files",
    [
        class_folders(prefix="train/") | {"test/unknown/1.png": encoded(IMAGES[0] // 2)},
        flat("train/")
        | {
            "train.csv": table(),
            "test/1.png": encoded(IMAGES[0] // 2),
            "sample_submission.csv": "id,label\n1,cat",
        },
        flat("train/") | {"train.csv": table() + "lost.png,cat\n", "test/lost.png": encoded(IMAGES[0] // 2)},
    ],
    ids=["one folder", "placeholders", "a namesake"],
)
def test_test_images_without_true_labels_are_left_out(files):
    assert imported(files)[0].digest == imported(class_folders())[0].digest


def rotated_by_the_camera(image):
    (exif := Image.Exif())[0x0112] = 6
    return encoded(np.rot90(image), exif=exif)


def with_a_palette(image):
    picture = Image.fromarray(np.arange(image[..., 0].size, dtype=np.uint8).reshape(image.shape[:2]))
    picture.putpalette(image.tobytes())
    return picture


GREY = IMAGES[0, :, :, 0]
CLEAR = np.dstack([IMAGES[0], np.zeros_like(GREY)])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (rotated_by_the_camera(IMAGES[0]), IMAGES[0]),
        (encoded(Image.fromarray(IMAGES[0]).convert("RGBA")), IMAGES[0]),
        (encoded(Image.fromarray(IMAGES[0]).convert("CMYK"), "TIFF"), IMAGES[0]),
        (encoded(with_a_palette(IMAGES[0]), "GIF"), IMAGES[0]),
        (encoded(IMAGES[0], "WEBP", lossless=True), IMAGES[0]),
        (encoded(GREY.astype(np.uint16) * 257), GREY[..., None]),
        (encoded(GREY.astype(np.uint16) * 257, "TIFF"), GREY[..., None]),
        (encoded(GREY > 127), 255 * (GREY[..., None] > 127)),
        (encoded(CLEAR), 255),
    ],
    ids=["rotated", "opaque", "CMYK", "palette", "WebP", "16-bit PNG", "16-bit TIFF", "1-bit", "transparent"],
)
def test_a_picture_reads_as_it_looks(content, expected):
    picture = read_picture(content, "a", None)
    assert picture.original == (10, 12)
    assert (picture.pixels == expected).all()


def test_mixed_sizes_are_scaled_and_their_middle_is_kept():
    wide = np.zeros((600, 1800, 3), np.uint8)
    wide[:, 500:1300] = (200, 100, 50)
    files = {
        f"{label}/{n}.jpg": encoded(wide[:: n + 1, :: n + 1], "JPEG", quality=95)
        for label in "ab"
        for n in (0, 1, 19)
    }
    for options, side in [({}, 64), ({"size": 20}, 20)]:
        manifest, dataset = imported(
            files | {"a/x.png": encoded(wide // 2), "b/x.png": encoded(wide // 3)}, **options
        )
        assert (manifest.shape, f"side of {side}" in manifest.resize_rule) == ((3, side, side), True)
        photos = [
            image
            for file, image in zip(dataset.files, dataset.train.images, strict=False)
            if file.endswith("jpg")
        ]
        assert np.abs(np.stack(photos) - np.array([200, 100, 50])[:, None, None]).mean() < 3


def test_grey_images_get_one_channel_whatever_their_mode():
    assert imported(npz(images=IMAGES[..., :1].repeat(3, 3), labels=LABELS))[0].shape == (1, 10, 12)


def test_nothing_is_dropped_without_being_listed():
    cut = encoded(IMAGES[0], "JPEG")[:-200]
    extra = {
        "cat/cut.jpg": cut,
        "cat/empty.png": b"",
        "notes.txt": b"hello",
        "cover.png": encoded(IMAGES[0]),
        "sums.csv": "a,b\n1,2",
    }
    manifest, _ = imported(class_folders() | extra)
    assert {each.file for each in manifest.left_out} == extra.keys()
    assert manifest.digest == imported(class_folders())[0].digest
    manifest, _ = imported(flat() | {"l.csv": table(rows=range(16)) + "img16.png,\nlost.png,cat\n"})
    assert [each.file for each in manifest.left_out] == ["images/img16.png", "images/img17.png", "lost.png"]


def test_duplicates_are_reported_and_a_made_split_keeps_them_together():
    files = SPLIT_FORMS["val"] | {
        "VAL/café/copy.bmp": encoded(IMAGES[0], "BMP"),
        "Training_Set/猫/again.png": encoded(IMAGES[2]),
    }
    duplicates = imported(files)[0].duplicates
    assert (duplicates.groups, duplicates.across_splits, duplicates.with_different_labels) == (2, 1, 1)
    assert duplicates.listed[0] == [
        "Training_Set/cat/img0.png (cat, train)",
        "VAL/café/copy.bmp (café, test)",
    ]
    doubled = imported(class_folders() | renamed(class_folders(), "{}.png".format))[0].duplicates
    assert (doubled.groups, doubled.across_splits) == (18, 0)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "is not a folder, a zip, a tar, Parquet or npz"),
        (FORMS["zip"][:-40], "damaged or cut short"),
        (FORMS["tar.gz"][:-500], "damaged or cut short"),
        (tarred(class_folders(), "w")[: 1024 * 10], "damaged or cut short"),
        (parquet()[:-20], "cannot be read as Parquet"),
        (flat(), "only the class 'images'"),
        ({"a/1.heic": b"x", "b/1.heic": b"x"}, r"no labelled image.*1\.heic: not an image"),
        (class_folders(range(3)), "too few images"),
        (class_folders(prefix="train/") | class_folders(prefix="extra/"), "'extra' lies beside 'train'"),
        (flat() | {"l.csv": table() + "img0.png,dog"}, r"l\.csv, line 20 labels images/img0\.png 'dog'"),
        (
            flat() | flat("more/") | {"l.csv": table()},
            r"line 2: 'img0\.png' could be more/img0\.png or images/img0\.png",
        ),
        (
            flat() | {"l.csv": table("file,kind,who", "img{row}.png,{label},me")},
            r"which column has the labels \(kind, who\)",
        ),
        (
            flat() | {"l.csv": table("file,label,split", "img{row}.png,{label},later")},
            "the split 'later' is not",
        ),
        (npz(images=IMAGES.astype(np.uint16) * 16, labels=LABELS), "run from 0 to 4080"),
        ({f"{n % 2}/{n}.png": encoded(GREY.astype(np.uint16) * n) for n in range(8, 16)}, "12 bits at most"),
        (npz(a=IMAGES), "needs arrays such as images and labels"),
        (npz(images=IMAGES, labels=LABELS[:5]), "but its labels"),
        (npz(images=IMAGES, labels=np.ones((18, 3))), "several labels"),
        (npz(images=IMAGES / 100 - 1, labels=LABELS), "without normalising"),
        (npz(images=np.zeros((18, 9, 9, 9), np.uint8), labels=LABELS), "not 2-D images"),
        (npz(images=IMAGES, labels=NAMES.astype(object)), "unpickles nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_imported_is_refused_with_the_cause(source, message):
    with pytest.raises(DecoctError, match=message):
        imported(source)


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (limits, "MOST_FILES", 17, "more than 17 files"),
        (limits, "MOST_BYTES", 2000, "unpack to more than"),
        (pictures, "MOST_PIXELS", 119, "more than 119 pixels"),
        (labelling, "MOST_CLASSES", 2, "more than 2 classes"),
    ],
)
@pytest.mark.parametrize("form", ["zip", "tar.gz", "parquet", "npz", "csv"])
def test_past_a_limit_the_import_is_refused(form, module, limit, value, message, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(DecoctError, match=message):
        imported(FORMS[form])


def test_an_archive_writes_nowhere_and_follows_no_link(tmp_path):
    secret = written(encoded(IMAGES[0] // 2), tmp_path / "secret.png")
    link, zip_link = tarfile.TarInfo("cat/link.png"), zipfile.ZipInfo("cat/link.png")
    link.type, link.linkname, zip_link.external_attr = tarfile.SYMTYPE, str(secret), 0o120777 << 16
    escapes = {f"{tmp_path}/absolute.txt": b"x", f"../../../../..{tmp_path}/relative.txt": b"x"}
    for archive in (
        tarred(class_folders() | escapes | {link: b""}),
        zipped(class_folders() | escapes | {zip_link: str(secret)}),
    ):
        manifest, _ = imported(archive)
        assert (manifest.digest, manifest.left_out_count) == (imported(class_folders())[0].digest, 3)
    assert list(tmp_path.iterdir()) == [secret]


NAME = st.text(st.characters(categories=("L", "N"), include_characters=" ,;'\"=&()"), min_size=1, max_size=8)


@settings(max_examples=25)
@given(
    st.lists(NAME.filter(str.strip), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
    st.permutations(range(18)),
)
def test_any_class_names_read_alike_from_folders_and_from_a_table(names, delimiter, order):
    names = [f"{number}{name}" for number, name in enumerate(names)]
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in names]
    lines = "\r\n".join(f"img{row}.png{delimiter}{quoted[LABELS[row]]}" for row in order)
    folders = zipped({f"{names[LABELS[row]]}/{row}.png": encoded(IMAGES[row]) for row in order})
    assert imported(zipped(flat() | {"l.csv": lines}))[0].digest == imported(folders)[0].digest


@settings(max_examples=120)
@given(
    st.sampled_from(["zip", "tar.gz", "parquet", "npz", "arrays"]),
    st.floats(0, 1, exclude_max=True),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_upload_is_imported_or_refused_in_words(form, where, damage):
    start = int(where * len(content := FORMS[form]))
    try:
        outcome = imported(content[:start] + damage + content[start + len(damage) :])[0].classes
    except DecoctError as refusal:
        outcome = str(refusal)
    assert outcome


@pytest.fixture
def corrected(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    first = import_dataset(
        written(FORMS["zip"], tmp_path / "zip"), "photos", ImportOptions(), tmp_path / "first"
    )

    def apply(text):
        second = correct(
            tmp_path / "first", written(text, tmp_path / "table"), "The table", tmp_path / "second"
        )
        (tmp_path / "second/images.u8").symlink_to(tmp_path / "first/images.u8")
        return (
            first,
            second,
            *(list(read_rows(tmp_path / name)) for name in ("first", "second")),
            read_imported(tmp_path / "second"),
        )

    return apply


@pytest.mark.parametrize(
    "text",
    [
        "file,given,suggested,confidence\ncat/img0.png,cat,猫,0.9\ncat/img3.png,cat,cat,0.1\n",
        "file;suggested;label\nCAT\\img0.png;café;猫\ncat/img3.png;café;\n",
    ],
)
def test_corrections_change_only_the_labels_that_they_name(corrected, text):
    first, second, before, after, dataset = corrected(text)
    assert [(old.file, new.label) for old, new in zip(before, after, strict=True) if old != new] == [
        ("cat/img0.png", 2)
    ]
    assert (second.images_digest, len(dataset.train)) == (first.images_digest, 15)
    assert second.digest != first.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\ncat/img0.png,caat", "line 2: there is no class 'caat'; did you mean 'cat'"),
        (
            "file,label\ncat/img99.png,cat\ncat/img0.png,猫",
            "line 2: the data set has no file 'cat/img99.png'",
        ),
        ("file,label\ncat/img0.png,cat", "changes no label"),
        ("file,given,suggested\ncat/img0.png,café,café", "changes no label"),
        ("file,given,suggested\ncat/img0.png,café,猫", "this audit was of other labels"),
    ],
)
def test_a_faulty_correction_is_refused(corrected, text, message):
    with pytest.raises(DecoctError, match=message):
        corrected(text)
