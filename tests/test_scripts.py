import csv
import json
import os
import sys

import pytest
import support

SCRIPTS = support.ROOT / "scripts"


def experiment(name, folder, *options):
    support.launcher(2)
    trial = "--scale", "0.002", "--support", "1%", "--data", "T10.I2", "--repeats", "1"
    return support.execute(
        [sys.executable, SCRIPTS / "experiment.py", name, folder, *trial, *options]
    )


@pytest.mark.parametrize(("name", "points"), [("scaleup", 1), ("sizeup", 5), ("strategies", 5)])
def test_an_experiment_writes_its_table_and_plot(tmp_path, name, points):
    assert experiment(name, tmp_path, "--ranks", "1").returncode == 0
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 1 + points
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_resumes_labels_its_model_and_checks_agreement(tmp_path):
    many = str(os.cpu_count() + 1)
    assert experiment("speedup", tmp_path, "--ranks", "1").returncode == 0
    assert experiment("speedup", tmp_path, "--ranks", "1", many).stdout.count("Running") == 1
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [row["basis"] for row in rows] == ["measured", "modelled"]

    (record,) = tmp_path.glob(f"runs/*-{many}-count-0.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"itemsets_sha256": "other"}))
    assert "different itemsets" in experiment("speedup", tmp_path, "--ranks", "1", many).stderr


def test_the_benchmark_compares_results_whatever_their_order(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from benchmarks.agreement import digest

    def of(text):
        (tmp_path / "out").write_text(text)
        return digest(tmp_path / "out")

    assert of("1 2 (3)\n4 (5)\n") == of(" (9)\n4 (5)\n2 1 (3)\n") != of("1 2 (5)\n4 (3)\n")
    assert of("1 2 -> 3 (4, 0.8)\n") == of("3 <- 2 1 (4, 80)\n") != of("1 3 -> 2 (4, 0.8)\n")
