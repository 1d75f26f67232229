"""A damaged file of a run folder gives the same result as the whole one, or a short message."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarl_pm import InputError, evaluate, launch, predict
from benchmarl_pm.core.configuration import revise
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.pipeline.job import resume
from benchmarl_pm.results.comparison import compare
from benchmarl_pm.results.folder import read_identity, read_settings
from benchmarl_pm.results.report import figures_of
from benchmarl_pm.results.run import Run
from benchmarl_pm.training import checkpoint
from tests.making import MARKET, TINY
from tests.pipeline.test_resume import interrupted, same_results

THREE_CHECKPOINTS = (*TINY, "experiment.max_n_frames=300", "experiment.checkpoint_interval=100")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    root = tmp_path_factory.mktemp("damage")
    (root / "cpi.csv").write_text("date,cpi\n2011-01-03,1\n2013-01-03,2\n")
    overrides = (*THREE_CHECKPOINTS, f"task.series=['{root}/cpi.csv']")
    launch(*overrides, folder=root / "run")
    return root / "run", overrides


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).parents[1] / "compatibility/format_1.tar.xz") as archive:
        archive.extractall(folder, [entry for entry in archive if entry.name.startswith("fast/")], filter="data")
    return folder / "fast"


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.numpy().tobytes() if isinstance(value, torch.Tensor) else repr(value)


def content(folder, path):
    """What the package reads from the file at `path`."""
    if path.suffix == ".pt":
        return plain(checkpoint.load(path))
    if path.suffix in (".npz", ".parquet"):
        inputs = Inputs.open(folder)
        return inputs.content_hash, inputs.market.bars_per_year, inputs.market.notes
    if path.suffix == ".png":
        return figures_of(folder)
    run = Run.open(folder)
    if path.suffix == ".csv":
        return run.table(path.stem).to_csv()
    return run.metrics, run.settings, read_identity(folder)


def zeroed(original, rng):
    start = rng.integers(len(original))
    stop = min(start + rng.choice([1, 16, 512]), len(original))
    return original[:start] + bytes(stop - start) + original[stop:]


def flipped(original, rng):
    changed = bytearray(original)
    changed[rng.integers(len(original))] ^= 1 << rng.integers(8)
    return bytes(changed)


def assert_damage_never_passes(folder, paths, damages):
    rng = np.random.default_rng(0)
    for path in paths:
        original, expected, refused = path.read_bytes(), content(folder, path), 0
        for damage in damages * 6:
            path.write_bytes(damage(original, rng))
            try:
                assert content(folder, path) == expected, path
            except InputError as error:
                assert len(str(error)) < 250 + len(str(path)) and "\n" not in str(error)
                refused += 1
        path.write_bytes(original)
        assert refused, path


def test_any_block_or_bit_of_any_file(whole, tmp_path):
    folder = shutil.copytree(whole[0], tmp_path / "run")
    kinds = ("*.csv", "*.json", "*.yaml", "*.npz", "*.parquet", "**/*.pt", "figures/wealth.png")
    paths = sorted(path for kind in kinds for path in folder.glob(kind))
    assert len(paths) >= 16
    assert_damage_never_passes(folder, paths, [zeroed, flipped])


def test_a_folder_of_the_first_release_is_verified_by_what_it_carries(release):
    archives = sorted([*release.glob("**/*.pt"), release / "factors.npz"])
    assert_damage_never_passes(release, archives, [zeroed, flipped])
    others = [*release.glob("*.csv"), *release.glob("*.json"), release / "config.yaml", release / "prices.parquet"]
    assert_damage_never_passes(release, sorted(others), [zeroed])


def test_an_entry_flagged_as_a_directory_is_damage(tmp_path):
    checkpoint.save({"weights": torch.ones(4)}, tmp_path / "policy.pt")
    changed = bytearray((tmp_path / "policy.pt").read_bytes())
    entry = changed.rindex(b"PK\1\2", 0, changed.rindex(b"data/0"))
    changed[entry + 38] |= 0x10
    (tmp_path / "policy.pt").write_bytes(changed)
    with pytest.raises(InputError, match="damaged"):
        checkpoint.load(tmp_path / "policy.pt")


def zero_the_middle(path):
    original = path.read_bytes()
    third = len(original) // 3
    path.write_bytes(original[:third] + bytes(third) + original[2 * third :])


@pytest.mark.parametrize("name", ["policy.pt", "prices.parquet", "factors.npz", "config.yaml", "run.json"])
def test_commands_name_the_damaged_file(whole, tmp_path, name):
    folder = shutil.copytree(whole[0], tmp_path / "run")
    zero_the_middle(folder / name)
    for command in lambda: predict(folder, date="2015-03-02"), lambda: evaluate(folder, out=tmp_path / "new"):
        with pytest.raises(InputError, match=f"cannot read .*{name}"):
            command()


def test_a_finished_run_says_which_of_its_files_are_damaged(whole, tmp_path, monkeypatch):
    folder, warnings = shutil.copytree(whole[0], tmp_path / "run"), []
    monkeypatch.setattr("benchmarl_pm.pipeline.job.log.warning", warnings.append)
    zero_the_middle(folder / "report.html")
    resume(folder)
    assert "report.html" in warnings[0]
    zero_the_middle(folder / "metrics.json")
    with pytest.raises(InputError, match=r"cannot read .*metrics\.json"):
        resume(folder)


@pytest.mark.parametrize(("damaged", "repeated"), [([200], [200, 300]), ([100, 200], [100, 200, 300])])
def test_training_goes_on_from_an_older_checkpoint_or_from_the_start(whole, tmp_path, monkeypatch, damaged, repeated):
    frames = interrupted(tmp_path, monkeypatch, 2, *whole[1])
    for count in damaged:
        zero_the_middle(tmp_path / f"training/checkpoints/checkpoint_{count}.pt")
    notes = resume(tmp_path)["notes"]
    assert frames[2:] == repeated
    assert same_results(tmp_path, whole[0])
    assert sum("was damaged" in note for note in notes) == len(damaged)


def test_stored_settings_are_plain_data(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PRIVATE", "hunter2")
    caveat = "${oc.env:PRIVATE} and ${ unclosed"
    escaped = caveat.replace("${", r"\${")
    launch(*MARKET, "algorithm=equal_weight", f"task.caveat='{escaped}'", folder=tmp_path / "run")
    (tmp_path / "run/metrics.json").unlink()
    assert caveat in resume(tmp_path / "run")["notes"]
    assert caveat in evaluate(tmp_path / "run", "task.cost_bps=3", out=tmp_path / "new")["notes"]
    predict(tmp_path / "new", date="2015-03-02")
    compare([tmp_path / "run"], tmp_path / "page")
    assert read_settings(tmp_path / "new")["task"]["caveat"] == caveat
    assert "hunter2" not in json.dumps(capsys.readouterr())
    assert not [path for path in tmp_path.rglob("*.*") if b"hunter2" in path.read_bytes()]


def test_any_text_survives_a_revision():
    rng, pieces = np.random.default_rng(0), ["${", "}", "\\", "$", "{", "oc.env:HOME", "seed", "'", " "]
    texts = ["".join(rng.choice(pieces, 6)) for _ in range(300)]
    settings = {"seed": 0, "task": {"name": "x", "texts": texts}}
    assert revise(settings, ["seed=1"]) == settings | {"seed": 1}
