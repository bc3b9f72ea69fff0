import numpy as np
import pytest
from scipy import stats

from benchmarks.quality_grid import Study, Trial
from benchmarks.quality_results import Score, add_result, read_results
from benchmarks.quality_tables import paired_difference, tables_of, write_tables


def test_the_paired_interval_agrees_with_scipy():
    ours, theirs = (np.random.default_rng(0).random((2, 2000)) < [[0.9], [0.8]]).astype(float)
    expected = stats.ttest_rel(100 * ours, 100 * theirs).confidence_interval()
    assert paired_difference(ours, theirs)[1:] == pytest.approx(expected, abs=0.01)


def test_stored_results_become_a_table_that_replaces_the_old_one(tmp_path):
    labels = [0, 1] * 5
    add_result(tmp_path / "results", "right", {"dev": {"mean": Score.of(labels, labels)}})
    add_result(tmp_path / "results", "half", {"dev": {"mean": Score.of([0.9] * 10, labels)}})
    results = read_results(tmp_path / "results")
    study = Study("toy", {}, [Trial(name, name, {}) for name in results])

    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- toy -->\nold\n<!-- end -->\nAfter\n")
    write_tables(page, tables_of(study, [[result] for result in results.values()]))
    text = page.read_text()
    assert "| right | 1 | 1.000 | 1.0000 |  |\n| half | 1 | 0.500 | 0.5000 | -50.0 (-82.7 to -17.3) |" in text
    assert text.startswith("Before") and text.endswith("After\n") and "old" not in text
