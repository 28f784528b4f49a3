"""Tunings on disk."""

import concurrent.futures
import json
import pathlib

import pytest

import tilewright
from tilewright.autotuner import AutoTuner
from tunable import plus_one, shifted, verdicts, ways

FIXTURE = pathlib.Path(__file__).parents[1] / "data" / "tuning_v1.json"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def tune(function=shifted, configs=None, target="sm_90a", **options):
    tuner = AutoTuner(function, configs or ways("slow", "right", "faulty"))
    return tuner.set_compile_args(-1, target, executor="sim").run(**options)


def files(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_a_second_tuning_runs_nothing(cache):
    calls = []

    def ref_prog(a):
        calls.append(1)
        return a + 1

    first = tune(ref_prog=ref_prog, warmup=0, rep=0)
    calls.clear()
    second = tune(ref_prog=ref_prog)
    assert (first.from_disk, second.from_disk, calls) == (False, True, [])
    assert (second.config, second.trials, second.ref_latency) == (
        first.config,
        first.trials,
        first.ref_latency,
    )
    assert [path.parent.relative_to(cache).as_posix() for path in files(cache)] == ["tuning-1/simulator"]


def test_only_what_can_change_the_choice_tunes_again():
    tune()
    assert tune(lambda way: shifted(way)).from_disk
    assert not tune(lambda way: shifted(way, shift=2)).from_disk
    assert not tune(lambda way: shifted(way, n=256)).from_disk
    assert not tune(configs=ways("right", "slow", "faulty")).from_disk
    assert not tune(target="gfx942").from_disk
    assert not tune(ref_prog=plus_one, rep=1).from_disk
    assert not tune(ref_prog=plus_one, rep=1, atol=0).from_disk
    assert not tune(ref_prog=lambda a: 1 + a, rep=1).from_disk


def test_the_first_version_is_still_read(cache):
    tune()
    [path] = files(cache)
    fixture = json.loads(FIXTURE.read_text())
    assert json.loads(path.read_text()).keys() == fixture.keys()
    path.write_text(FIXTURE.read_text().replace(fixture["key"], path.stem))
    result = tune()
    assert (result.config, result.latency, result.ref_latency) == ({"way": "slow"}, 0.25, 1.5)
    assert verdicts(result) == ["measured", "stopped_early", "timed_out"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "[]",
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"key": "', '"key": "0'),
        lambda text: text.replace('"index": 1', '"index": 7'),
        lambda text: text.replace('"measured"', '"won"'),
    ],
)
def test_a_damaged_record_is_made_again(cache, damage):
    tune()
    [path] = files(cache)
    whole = path.read_text()
    path.write_text(damage(whole))
    assert not tune().from_disk
    assert path.read_text() == whole


def test_tuners_that_race_leave_one_whole_record(cache):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: tune(), range(4)))
    assert [result.config for result in results] == ways("right") * 4
    assert len(files(cache)) == 1
    assert tune().from_disk


def test_a_cache_that_cannot_be_written_is_reported(cache, capsys):
    cache.write_text("a file")
    assert tune().config == {"way": "right"}
    assert "the result is not kept" in capsys.readouterr().err


def test_disable_cache_keeps_nothing(cache):
    tilewright.disable_cache()
    try:
        tune()
    finally:
        tilewright.enable_cache()
    assert not cache.exists()
