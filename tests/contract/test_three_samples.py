"""What both tests of three samples make of their input, and what they return."""

import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cases
import flashmmd as fm
from contract.public_tests import THREE_SAMPLES, each
from contract.test_input import BAD_OPTIONS

each_test = each(THREE_SAMPLES)


def samples(columns=6):
    """The second sample has near copies of the first, and the third is shifted. All are read-only."""
    first, second, third = np.split(np.random.default_rng(0).normal(size=(130, columns)), [60, 100])
    second[::2], third[:] = first[:20] + 0.01, third + 1
    first.flags.writeable = second.flags.writeable = third.flags.writeable = False
    return first, second, third


def as_tables(arrays):
    return [{f"c{at}": column for at, column in enumerate(rows.T)} for rows in arrays]


@each_test
def test_a_bad_option_or_sample_is_named(test):
    first, second, third = samples()
    for option, value, error in [*BAD_OPTIONS, ("permute", "batches", ValueError)]:
        if test.takes(option):
            with pytest.raises(error, match=option):
                test(first, second, third, **{option: value})
    for bad, error, message in [
        (
            np.where(third[7, 2] == third, np.nan, third),
            ValueError,
            "(b|held_out) has NaN at row 7, column 2",
        ),
        (third[:1], ValueError, "(b|held_out) has only one row"),
        (third[:, :2], ValueError, r"shape \(6,\), and rows of (b|held_out) \(2,\)"),
        (third.astype(complex), TypeError, "complex"),
        (as_tables([third])[0], TypeError, "(b|held_out) is a table but (reference|train) is not"),
    ]:
        with pytest.raises(error, match=message):
            test(first, second, bad)
    tables = as_tables((first[:, :5], second, third))
    with pytest.raises(ValueError, match=r"only (a|generated) has 'c5'"):
        test(*tables)


@each_test
def test_units_offsets_and_integer_types_change_nothing(test):
    arrays = [np.clip(100 + 30 * rows, 0, 255).astype(np.uint8) for rows in samples()]
    expected = test(*(1.0 * rows for rows in arrays))
    assert expected.reject
    for convert in (np.uint8, lambda rows: rows * 1e-20, lambda rows: rows * 1e20, lambda rows: rows + 1e6):
        assert test(*map(convert, arrays)).statistic == pytest.approx(expected.statistic, rel=0.02)


@each_test
def test_features_columns_and_drop_give_the_test_of_what_they_leave(test):
    arrays = samples()
    expected = test(*(rows[:, 1:] for rows in arrays)).statistic
    assert test(*arrays, features=lambda rows: rows[:, 1:]).statistic == expected
    assert test(*arrays, drop=0).statistic == test(*arrays, columns=range(1, 6)).statistic == expected
    stack = lambda table: np.column_stack(list(table.values()))  # noqa: E731
    assert test(*as_tables(arrays), drop="c0", features=stack).statistic == expected


@each_test
def test_tables_are_standardised_and_lose_their_keys(test):
    tables = as_tables(samples())
    expected, starts = test(*tables).statistic, (0, 60, 100)
    keyed = [
        t | {"c0": 1e6 * t["c0"], "id": at + np.arange(len(t["c0"]))}
        for t, at in zip(tables, starts, strict=True)
    ]
    found = test(*keyed)
    assert found.statistic == pytest.approx(expected)
    assert ["'id' was left out" in note for note in found.notes] == [True]
    assert (
        test(keyed[0], keyed[1], keyed[2] | {"extra": tables[2]["c0"]}, drop="extra").statistic
        == found.statistic
    )
    assert test(keyed[0] | {"extra": tables[0]["c0"]}, *keyed[1:], drop="extra").statistic == found.statistic


@each_test
def test_a_key_that_shows_only_beside_the_first_sample_is_left_out(test):
    tables, rng = as_tables(samples()), np.random.default_rng(0)
    days = (start + rng.integers(30, size=len(t["c0"])) for t, start in zip(tables, (0, 30, 30), strict=True))
    dated = [t | {"day": np.datetime64("2020-01-01") + own} for t, own in zip(tables, days, strict=True)]
    assert test(*dated).statistic == test(*tables).statistic


@each_test
def test_the_libraries_of_tables_may_mix(test):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    rng = np.random.default_rng(0)
    first, second, third = (cases.mixed_table(rng, 50) for _ in range(3))
    first["town"][:5] = "unique"
    third["plan"] = third["plan"].tolist()
    found = test(pd.DataFrame(first), second, pl.DataFrame(third))
    assert found.to_dict() == test(first, second, third).to_dict()


@each_test
def test_the_result_repeats_survives_pickle_and_json_and_is_read_only(test):
    result = test(*samples(), rng=np.random.default_rng(1), n_threads=1)
    copy, plain = pickle.loads(pickle.dumps(result)), result.to_dict()
    assert test(*samples(), rng=result.seed, n_threads=3).to_dict() == plain
    assert (copy.to_dict(), str(copy), type(copy).__module__) == (plain, str(result), "flashmmd.stored")
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert (plain["verdict"], plain["sample_sizes"], isinstance(copy, fm.TestResult)) == (
        "differ",
        [60, 40, 30],
        True,
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0


@pytest.mark.cuda
@pytest.mark.parametrize("is_shared_out", [False, True])
@each_test
def test_a_gpu_agrees_with_the_cpu(test, is_shared_out):
    with ThreadPoolExecutor(1) as pool:
        found = test(*samples(), device="cuda", executor=pool if is_shared_out else None).to_dict()
    assert found["device"].startswith("cuda")
    for name, value in test(*samples(), device="cpu").to_dict().items():
        if name in ("statistic", "pvalue", "low", "high", "nearest", "ratios", "held_out_ratios"):
            assert found[name] == pytest.approx(value, rel=1e-4), name
