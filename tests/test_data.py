import gzip
import hashlib
import io
import pickle
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from helpers import images, refused
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset

import boundarylens as bl
from boundarylens.data import downloads

PIXELS, LABELS = images(12), np.arange(12) % 3
EXPECTED = PIXELS / np.float32(255)


def everything(samples):
    return samples.take(range(len(samples)))


@pytest.mark.parametrize(
    "inputs",
    [
        PIXELS,
        PIXELS.transpose(0, 2, 3, 1),
        torch.tensor(PIXELS),
        EXPECTED.astype(float),
        list(torch.tensor(PIXELS)),
    ],
)
def test_images_reach_a_model_as_float32_channels_first(inputs):
    batch = everything(bl.Samples(inputs, LABELS))
    assert batch.dtype == np.float32 and np.array_equal(batch, EXPECTED)


def test_layouts():
    assert bl.Samples(PIXELS[:, 0], LABELS).shape == (1, 8, 8)
    assert bl.Samples(PIXELS[:, 0], LABELS, layout="raw").shape == (8, 8)
    with refused("pass layout"):
        bl.Samples(PIXELS[..., :3], LABELS)
    assert bl.Samples(PIXELS[..., :3], LABELS, layout="NHWC").shape == (3, 3, 8)
    with refused("2048 pixels"):
        bl.Samples(np.broadcast_to(np.uint8(0), (12, 9000, 9000)), LABELS)
    with refused("first in sample 5"):
        bl.Samples(np.where(np.arange(12) == 5, np.inf, 0), LABELS)


def test_npz(tmp_path):
    np.savez(tmp_path / "one.npz", X=PIXELS, y=LABELS)
    assert bl.load_data(tmp_path / "one.npz").test is None
    np.savez(
        tmp_path / "two.npz", x_train=PIXELS, y_train=LABELS, x_test=PIXELS[:4], y_test=LABELS[:4]
    )
    assert np.array_equal(everything(bl.load_data(tmp_path / "two.npz").test), EXPECTED[:4])
    np.savez(tmp_path / "other.npz", images=PIXELS)
    with refused("holds images; it needs x_train"):
        bl.load_data(tmp_path / "other.npz")
    np.savez(tmp_path / "objects.npz", x=np.array([{}], object), y=[0])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "one.npz").read_bytes()[:500])
    for name in ("objects.npz", "cut.npz"):
        with refused("whole .npz file of plain arrays"):
            bl.load_data(tmp_path / name)


CIFAR = np.random.default_rng(0).integers(0, 256, (4, 3072), dtype=np.uint8)
FINE = [3, 0, 9, 1]


def write_cifar(folder, hundred, binary):
    folder.mkdir(parents=True)
    names = (
        ["train", "test"] if hundred else [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
    )
    classes = [f"class {n}" for n in range(100 if hundred else 10)]
    for name in names:
        if binary:
            columns = [[5] * 4, FINE] if hundred else [FINE]
            np.column_stack([*columns, CIFAR]).astype(np.uint8).tofile(folder / f"{name}.bin")
        else:
            batch = {b"data": CIFAR, b"fine_labels" if hundred else b"labels": FINE}
            (folder / name).write_bytes(pickle.dumps(batch, protocol=2))
    if binary:
        (folder / ("fine_label_names.txt" if hundred else "batches.meta.txt")).write_text(
            "\n".join(classes) + "\n\n"
        )
    else:
        meta = {"fine_label_names" if hundred else "label_names": classes}
        (folder / ("meta" if hundred else "batches.meta")).write_bytes(pickle.dumps(meta))


def write_idx(folder):
    folder.mkdir(parents=True)
    for split in ("train", "t10k"):
        for part, values in (
            ("images-idx3", PIXELS[:, 0]),
            ("labels-idx1", LABELS.astype(np.uint8)),
        ):
            content = (
                bytes([0, 0, 8, values.ndim])
                + np.array(values.shape, ">u4").tobytes()
                + values.tobytes()
            )
            (folder / f"{split}-{part}-ubyte.gz").write_bytes(gzip.compress(content))


@pytest.mark.parametrize("hundred", [False, True])
@pytest.mark.parametrize("binary", [False, True])
def test_cifar_layouts(hundred, binary, tmp_path):
    write_cifar(tmp_path / "cifar", hundred, binary)
    for path in (tmp_path / "cifar", tmp_path):
        data = bl.load_data(path)
        assert (len(data.train), data.test.labels.tolist()) == (4 if hundred else 20, FINE)
        assert np.array_equal(data.test.inputs.reshape(4, -1), CIFAR)
        assert data.train.class_names[-1] == ("class 99" if hundred else "class 9")


def test_a_cifar_pickle_may_hold_plain_arrays_only(tmp_path):
    write_cifar(tmp_path / "cifar", hundred=False, binary=False)
    (tmp_path / "cifar" / "test_batch").write_bytes(pickle.dumps({b"data": io.StringIO}))
    with refused("asks for _io.StringIO, which was not run"):
        bl.load_data(tmp_path / "cifar")


def test_truncated_benchmarks_are_named(tmp_path):
    write_cifar(tmp_path / "cifar", hundred=False, binary=True)
    write_idx(tmp_path / "idx")
    assert np.array_equal(everything(bl.load_data(tmp_path / "idx").test), EXPECTED[:, :1])
    for file in (
        tmp_path / "cifar" / "data_batch_2.bin",
        tmp_path / "idx" / "t10k-images-idx3-ubyte.gz",
    ):
        file.write_bytes(file.read_bytes()[:-30])
        with refused(f"{file.name}.*cut short"):
            bl.load_data(file.parent)


class TestDownloads:
    @pytest.fixture
    def server(self, tmp_path, monkeypatch):
        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                self.server.requests += 1

        root = tmp_path / "served"
        for name in downloads.SOURCES:
            if "mnist" in name:
                write_idx(root / name)
            else:
                write_cifar(root / name / "batches", name == "cifar100", binary=True)
                with tarfile.open(
                    root / name / next(iter(downloads.SOURCES[name].md5)), "w:gz"
                ) as archive:
                    archive.add(root / name / "batches", "batches")
        server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root))
        server.requests, server.root = 0, root
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("BOUNDARYLENS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("BOUNDARYLENS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()
        server.server_close()

    @pytest.mark.parametrize("name", downloads.SOURCES)
    def test_once_into_the_cache(self, name, server, monkeypatch):
        source = downloads.SOURCES[name]
        sums = {
            file: hashlib.md5((server.root / name / file).read_bytes()).hexdigest()
            for file in source.md5
        }
        monkeypatch.setitem(downloads.SOURCES, name, replace(source, md5=sums))
        first, again = bl.load_data(name), bl.load_data(name)
        assert server.requests == len(sums)
        assert np.array_equal(first.test.inputs, again.test.inputs)
        assert ("sneaker" in (first.train.class_names or ())) == (name == "fashion-mnist")

    def test_a_wrong_checksum_is_refused(self, server):
        with refused("MD5 hash"):
            bl.load_data("mnist")

    def test_offline_the_error_names_the_folder_to_pass(self, server):
        server.shutdown()
        server.server_close()
        with refused("pass the folder cifar-10-batches-bin"):
            bl.load_data("cifar10")


class TestImageFolders:
    def write(self, root, name, image, **options):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name, **options)

    def test_every_mode_and_size_gives_the_same_picture(self, tmp_path):
        picture = np.zeros((24, 24), np.uint8)
        picture[:12] = 200  # bright on top
        grey, turned = Image.fromarray(picture), Image.Exif()
        turned[0x0112] = 6
        self.write(tmp_path, "train/cat/grey.PNG", grey)
        self.write(tmp_path, "train/cat/palette.gif", grey.convert("P"))
        self.write(tmp_path, "train/cat/rgba.png", grey.convert("RGBA"))
        self.write(tmp_path, "train/dog/deep.png", Image.fromarray(picture.astype(np.uint16) * 257))
        self.write(tmp_path, "train/dog/more/large.JPEG", grey.convert("RGB").resize((90, 60)))
        self.write(tmp_path, "val/dog/turned.jpg", grey.rotate(90).resize((30, 50)), exif=turned)
        for stray in (
            ".DS_Store",
            "train/cat/.DS_Store",
            "train/cat/._grey.PNG",
            "train/dog/notes.txt",
        ):
            (tmp_path / stray).write_text("not an image")
        data = bl.load_data(tmp_path)
        assert (data.train.class_names, data.test.labels.tolist()) == (("cat", "dog"), [1])
        batch = np.concatenate([everything(data.train), everything(data.test)])
        assert batch.shape == (6, 3, 24, 24)
        np.testing.assert_allclose(batch[:, :, 3:9], 200 / 255, atol=0.03)
        np.testing.assert_allclose(batch[:, :, 15:], 0, atol=0.03)
        assert bl.load_data(tmp_path / "train", image_size=10).train.shape == (3, 10, 10)

    def test_files_are_read_on_demand_and_a_broken_one_is_named(self, tmp_path):
        for number, pixels in enumerate(PIXELS):
            self.write(
                tmp_path,
                f"{'abc'[number // 4]}/{number:02}.png",
                Image.fromarray(pixels.transpose(1, 2, 0)),
            )
        (tmp_path / "b0").mkdir()
        samples = bl.load_data(tmp_path).train
        assert samples.class_names == ("a", "b", "b0", "c") and np.array_equal(
            everything(samples), EXPECTED
        )
        (tmp_path / "b/05.png").write_bytes((tmp_path / "b/05.png").read_bytes()[:80])
        with refused("05.png is broken"):
            samples.take([5])
        (tmp_path / "b/05.png").write_text("text")
        with refused("05.png is broken"):
            bl.load_data(tmp_path)

    def test_a_huge_image_is_refused_before_it_is_decoded(self, tmp_path):
        self.write(tmp_path, "a/huge.png", Image.new("1", (9000, 9000)))
        with refused("80,000,000 pixels"):
            bl.load_data(tmp_path)


class Stream(IterableDataset):
    def __iter__(self):
        return ({"image": x, "label": y} for x, y in zip(EXPECTED, LABELS))


TENSORS = TensorDataset(torch.tensor(EXPECTED), torch.tensor(LABELS))


@pytest.mark.parametrize(
    "source",
    [
        TENSORS,
        DataLoader(TENSORS, batch_size=5, shuffle=True, drop_last=True),
        DataLoader(TENSORS, batch_size=5, sampler=SubsetRandomSampler(range(12))),
        Stream(),
        DataLoader(Stream(), batch_size=5),
    ],
)
def test_torch_data_is_read_without_touching_the_generator(source):
    before = torch.get_rng_state()
    samples = bl.load_data((source, source)).test
    found = sorted(zip(everything(samples).tolist(), samples.labels.tolist()))
    assert found == sorted(zip(EXPECTED.tolist(), LABELS.tolist()))
    assert torch.equal(torch.get_rng_state(), before)


def test_an_endless_stream_is_refused(monkeypatch):
    class Endless(IterableDataset):
        def __iter__(self):
            return iter(lambda: (np.zeros(2), 0), None)

    monkeypatch.setattr("boundarylens.data.torch_data.MAX_STREAMED_SAMPLES", 100)
    with refused("past the limit"):
        bl.load_data(Endless())


def test_the_bundled_sample_is_small_balanced_and_licensed():
    files = list(downloads.SAMPLE_FOLDER.iterdir())
    assert sum(file.stat().st_size for file in files) <= 3_000_000
    assert "Zalando" in (downloads.SAMPLE_FOLDER / "LICENSE").read_text()
    assert np.bincount(bl.load_data(downloads.SAMPLE).train.labels).tolist() == [400] * 10


def test_class_folders_are_matched_by_name_even_one_called_train(tmp_path):
    for name in ("bus", "train"):
        (tmp_path / name).mkdir()
        Image.fromarray(PIXELS[0, 0]).save(tmp_path / name / "x.png")
    assert bl.load_data(tmp_path, class_names=np.array(["train", "bus"])).train.labels.tolist() == [
        1,
        0,
    ]
    assert bl.load_data(tmp_path, class_names=["Bus", "Zug"]).train.class_names == ("Bus", "Zug")


def test_a_loaders_generator_is_kept_and_augmentation_is_repeatable():
    generator = torch.Generator().manual_seed(0)
    before = generator.get_state()
    bl.load_data(DataLoader(TENSORS, 4, sampler=SubsetRandomSampler(range(9), generator)))
    assert torch.equal(generator.get_state(), before)

    class Noisy(TensorDataset):
        def __getitem__(self, index):
            return EXPECTED[index] + np.random.rand(), LABELS[index]

    samples = bl.load_data(Noisy(*TENSORS.tensors)).train
    first = samples.take([3])
    np.random.rand()
    assert np.array_equal(samples.take([2, 3])[1:], first)
