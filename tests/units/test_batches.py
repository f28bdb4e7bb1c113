"""`permute=`: which units a test exchanges."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cases
import flashmmd as fm
import oracle
from flashmmd._cli import main
from flashmmd._units.permutations import Permutations
from support import slow, slow_but

Z = np.random.default_rng(0).normal(size=(5000, 2))
FULL_TESTS = [fm.mmd_fuse, fm.mmd_agg, fm.mmd_test, fm.energy_test, fm.compare]


@given(st.integers(2049, 40_000), st.floats(1, 60), st.booleans(), st.sampled_from([0.05, 1e-3]))
def test_batches_are_equal_unmixed_and_leave_few_rows_over(larger, ratio, swapped, alpha):
    sizes = (2 * larger, int(2 * larger / ratio))[:: -1 if swapped else 1]
    found = Permutations.of(sizes, 2000, alpha, 0, permute="auto")
    batches, in_x = found.batches, found.order < sizes[0]
    count = batches.stratum_starts[1]
    assert len(np.unique(batches.sizes[:count])) == 1
    assert 8 <= batches.marked_units[0] < count <= 1024
    assert np.array_equal(batches.observed[batches.unit_of_row], in_x if sizes[0] <= sizes[1] else ~in_x)
    for side in (in_x, ~in_x):
        assert np.mean(batches.unit_of_row[side] >= count) < 1 / 8


@pytest.mark.parametrize("test", slow_but(FULL_TESTS, fm.mmd_test, fm.compare))
def test_auto_permutes_batches_beyond_4096_rows_and_says_so(test):
    small, large = (test(Z[:2048], Z[2048:rows], n_resamples=19, rng=0) for rows in (4096, 4097))
    assert (small.permuted, large.permuted, large.engine) == ("rows", "batches", "table")
    assert small.to_dict() == test(Z[:2048], Z[2048:4096], n_resamples=19, rng=0, permute="rows").to_dict()
    assert large.to_dict()["permuted"] == "batches"
    assert "batches" in str(large)
    assert "batches" not in str(small)


@pytest.mark.parametrize(
    ("z", "options", "permuted", "engine"),
    [
        (Z, {"permute": "rows"}, "rows", "count"),
        (Z, {"engine": "count"}, "rows", "count"),
        (Z, {"engine": "count", "permute": "batches"}, "batches", "count"),
        (Z[:, 0], {}, "rows", "sweep"),
        (Z.round(), {}, "rows", "count"),
        (Z, {"strata": np.arange(5000) % 5}, "batches", "table"),
        (Z, {"strata": np.arange(5000) % 2500}, "rows", "count"),
        (Z, {"groups": np.arange(5000) // 50}, "groups", "table"),
        (Z, {"groups": np.arange(5000) // 2}, "groups", "count"),
        (Z, {"max_pairs": 10**5}, "batches", "features+table"),
        (Z, {"max_pairs": 10**5, "permute": "rows"}, "rows", "count+features"),
    ],
)
def test_the_options_choose_the_units_and_the_engine(z, options, permuted, engine):
    found = fm.mmd_fuse(z[:2500], z[2500:], n_resamples=199, rng=0, **options)
    assert (found.permuted, found.engine) == (permuted, engine)


@pytest.mark.parametrize("test", [fm.mmd_fuse, fm.mmd_test, fm.energy_test])
def test_the_statistic_is_that_of_all_the_rows(test):
    by_batches, by_rows = (
        test(Z[:2711], 1.2 * Z[2711:], n_resamples=19, permute=p) for p in ("auto", "rows")
    )
    assert by_batches.statistic == pytest.approx(by_rows.statistic, rel=0.01)


@pytest.mark.parametrize("has_strata", [False, True])
def test_a_budget_has_the_same_statistics_under_batches(has_strata):
    x, y = Z[:2500], 1.5 * Z[2500:] + 0.7
    strata = (x[:, 0] > 0, y[:, 0] > 0) if has_strata else None
    by_batches, by_rows = (
        fm.mmd_fuse(x, y, strata=strata, max_pairs=3e5, rng=0, permute=permute).kernel_statistics.reshape(
            2, -1
        )
        for permute in ("batches", "rows")
    )
    # Each is less its mean over the labellings, which a real difference raises under batches.
    assert (np.abs(by_batches - by_rows) < 0.03 * by_rows + 0.005 * by_rows.max(axis=1, keepdims=True)).all()


@pytest.mark.parametrize("test", [fm.mmd_test, slow(fm.mmd_fuse), slow(fm.compare)])
def test_a_small_sample_beside_a_large_one_may_have_strata(test):
    x, y = np.split(np.random.default_rng(0).normal(size=(4230, 3)), [30])
    options = {"strata": (np.arange(30) % 2, np.arange(4200) % 3), "n_resamples": 99, "rng": 0}
    found, expected = (test(x + 0.3, y, permute=way, **options) for way in ("auto", "rows"))
    assert found.pvalue == expected.pvalue


def test_a_tiny_table_is_enumerated_in_full():
    z, kernel = Z[:34], fm.Polynomial(2)
    found = fm.mmd_test(z[:17], z[17:], kernel, permute="batches", n_resamples=20_000, rng=3)
    drawn = Permutations.of((17, 17), 20_000, 0.05, 3, permute="batches")
    marks = np.tile(drawn.batches.observed, (12_870, 1))
    marks[:, :16] = [
        [unit in chosen for unit in range(16)] for chosen in itertools.combinations(range(16), 8)
    ]
    expected = oracle.mmd2_of_gram(oracle.gram(z[drawn.order], kernel), marks[:, drawn.batches.unit_of_row])
    assert found.enumerated
    np.testing.assert_allclose(np.sort(found.null_distribution), np.sort(expected), atol=1e-12)
    assert found.statistic == pytest.approx(fm.mmd2(z[:17], z[17:], kernel), abs=1e-12)
    assert found.pvalue == np.mean(expected >= found.statistic - 1e-12)


@pytest.mark.parametrize("counts", [[2400, 100], [2440, 60], slow([50] * 50)])
def test_a_difference_within_one_small_stratum_is_found(counts):
    strata = np.repeat(np.arange(len(counts)), counts)
    y = Z[2500:] + 5 * (strata == len(counts) - 1)[:, None]
    assert fm.mmd_fuse(Z[:2500], y, strata=(strata, strata), n_resamples=499, rng=0).pvalue == 1 / 500


def test_huge_distances_do_not_overflow():
    found, expected = (fm.energy_test(Z[:2200] * scale, Z[2200:] * scale, rng=0) for scale in (1e160, 1))
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.01)


@pytest.mark.parametrize("test", [fm.nystrom_test, fm.rff_test])
def test_the_feature_tests_permute_what_they_are_told(test):
    found = [test(Z[:2500], Z[2500:], n_resamples=19, permute=permute) for permute in ("auto", "batches")]
    assert [result.permuted for result in found] == ["rows", "batches"]
    with pytest.raises(ValueError, match="Leave out one of the two"):
        test(Z[:2500], Z[2500:], n_bins=32, permute="rows")


@pytest.mark.parametrize(
    ("test", "permute"),
    [
        (fm.ctt, "rows"),
        (fm.actt, "rows"),
        *((test, "batches") for test in (fm.mmd_agg_inc, fm.heller_test, fm.distance_test)),
    ],
)
def test_a_test_with_one_kind_of_unit_refuses_the_other(test, permute):
    with pytest.raises(ValueError, match=f"cannot take permute='{permute}'"):
        test(Z[:50], Z[50:100], permute=permute)


def test_evidence_does_not_stop_at_the_number_of_batches():
    def strongest(shift, permute):
        result = fm.compare(Z[:2500], Z[2500:] + np.array([shift, 0]), rng=0, permute=permute)
        return {view.name: max(item.score for item in view.evidence) for view in result.views}

    weak, strong, by_rows = strongest(0.5, "auto"), strongest(1.5, "auto"), strongest(1.5, "rows")
    for name in ("distances", "columns", "means"):
        assert strong[name] > 4 * weak[name]
        assert 0.5 < strong[name] / by_rows[name] < 2


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((50, 50), {"permute": "columns"}, "permute must be one of 'auto', 'rows', 'batches'"),
        ((15, 50), {"permute": "batches"}, "15 v 50 rows cannot be cut.*permute='rows'"),
        ((16, 4000), {"permute": "batches"}, "at most 1,024"),
        ((50, 50), {"permute": "batches", "strata": np.arange(100) % 50}, "within these strata"),
        ((50, 50), {"permute": "batches", "groups": np.arange(100) // 5}, "Leave out permute"),
    ],
)
@pytest.mark.parametrize("test", FULL_TESTS)
def test_bad_requests_name_the_remedy(test, sizes, options, message):
    with pytest.raises(ValueError, match=message):
        test(Z[: sizes[0]], Z[-sizes[1] :], **options)


@pytest.mark.parametrize("option", [{"permute": "batches"}, {"strata": np.arange(100) % 2}])
def test_the_wild_bootstrap_and_the_spectral_null_say_why_they_cannot(option):
    with pytest.raises(ValueError, match="swaps rows within random pairs"):
        fm.mmd_agg(Z[:50], Z[50:100], resampling="wild", **option)
    with pytest.raises(ValueError, match="The spectral null"):
        fm.mmd_test(Z[:50], Z[50:100], null="spectral", **option)


def test_a_learned_kernel_is_tested_in_batches():
    found = fm.mmd_split(Z[:2500], Z[2500:] + 0.3, train_size=0.05, rng=0)
    assert (found.permuted, found.engine, found.reject) == ("batches", "table", True)
    assert found.retest(Z[:2500] + 9, Z[2500:] + 9, permute="rows", n_resamples=19).permuted == "rows"


@pytest.mark.parametrize("sizes", [(500, 500), slow((20_000, 10))])
def test_cheap_permutations_drop_no_row(sizes):
    x, y = (np.random.default_rng(size).normal(size=(size, 2)) for size in sizes)
    found = fm.ctt(x, y, fm.Gaussian(1), compression=None, rng=0)
    assert any(found.left_over)
    assert found.statistic == pytest.approx(fm.mmd2(x, y, fm.Gaussian(1)), abs=1e-6)


def test_the_command_takes_permute_and_reports_the_units(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("a.npy", "b.npy")]
    for path, rows in zip(paths, np.split(Z, 2), strict=True):
        np.save(path, rows)
    for options, permuted in (
        ([], "batches"),
        (["--permute", "rows"], "rows"),
        (["--method", "mmd_agg"], "batches"),
    ):
        assert main(["compare", *paths, "--json", "--resamples", "19", *options]) == 0
        assert json.loads(capsys.readouterr().out)["permuted"] == permuted


@pytest.mark.parametrize(
    ("test", "load", "rows"),
    [
        (fm.mmd_fuse, cases.magic, 2500),
        slow(fm.compare, cases.magic, None),
        slow(fm.mmd_fuse, cases.mnist_and_gan, None),
    ],
)
def test_real_data_go_through_the_table(data, test, load, rows):
    found = test(*(sample[:rows] for sample in load(data)), rng=0)
    assert (found.permuted, found.engine, found.pvalue) == ("batches", "table", 1 / 2001)
