import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency, fisher_exact

import cases
import flashmmd as fm
from support import slow


def draw(sizes=(200, 80, 60), copies=0, columns=12, noise=0.01, seed=0):
    """Every third generated row, up to `copies` of them, is the next training row with noise."""
    rng = np.random.default_rng(seed)
    train, generated, held_out = (rng.normal(size=(size, columns)) for size in sizes)
    generated[: 3 * copies : 3] = train[:copies] + noise * rng.normal(size=(copies, columns))
    return train, generated, held_out


def dense_ratios(rows, train):
    distances = np.sort(cdist(rows, np.unique(train, axis=0)))
    return distances[:, 0] / distances[:, 4]


@pytest.mark.parametrize("sizes", [(200, 80, 60), (4099, 270, 30)])
def test_the_neighbours_match_the_dense_oracle(sizes):
    train, generated, held_out = draw(sizes, columns=3)
    train = np.vstack([train[:9], train])  # Repeated rows count once, under their first position.
    result, distances = fm.copying_test(train, generated, held_out, rng=0), cdist(generated, train)
    np.testing.assert_array_equal(result.nearest, distances.argmin(axis=1))
    np.testing.assert_allclose(result.distances, distances.min(axis=1), rtol=1e-10)
    np.testing.assert_allclose(result.ratios, dense_ratios(generated, train), rtol=1e-10)
    np.testing.assert_allclose(result.held_out_ratios, dense_ratios(held_out, train), rtol=1e-10)


@pytest.mark.parametrize("sizes", [(3, 5), (5, 3), (4, 4)])
def test_the_pvalue_matches_trying_every_labelling(sizes):
    train, generated, held_out = draw((50, *sizes), copies=1, columns=3, seed=2)
    ratios = dense_ratios(np.vstack([generated, held_out]), train)

    def statistic(chosen):
        is_generated, best = np.isin(np.arange(8), chosen), 0.0
        for below in (ratios <= cutoff for cutoff in ratios[ratios <= 2 / 3]):
            if not below.all() and is_generated[below].mean() > is_generated.mean():
                counts = np.histogram2d(1.0 * below, 1.0 * is_generated, 2)[0]
                fading = 1 - 1 / np.log2(max(fisher_exact(2 * counts + 1).statistic, 2))
                best = max(best, fading**2 * chi2_contingency(counts, False, "log-likelihood").statistic / 2)
        return best

    null = np.array([statistic(chosen) for chosen in itertools.combinations(range(8), sizes[0])])
    result = fm.copying_test(train, generated, held_out)
    assert result.enumerated
    assert result.statistic == pytest.approx(null[0])
    np.testing.assert_allclose(np.sort(result.null_distribution), np.sort(null), atol=1e-12)
    assert result.pvalue == pytest.approx(np.mean(null >= null[0] - 1e-9))


@pytest.mark.parametrize("sizes", [(200, 80, 60), (200, 60, 80), (200, 80, 80)])
def test_copies_are_named_with_their_originals_and_only_in_the_generated_rows(sizes):
    train, generated, held_out = draw(sizes, copies=15)
    result = fm.copying_test(train, generated, held_out, rng=0)
    assert sorted(zip(result.suspects, result.originals, strict=True)) == [(3 * k, k) for k in range(15)]
    assert (np.diff(result.ratios[result.suspects]) >= 0).all()
    swapped = fm.copying_test(train, held_out, generated, rng=0)
    assert (swapped.verdict, swapped.cutoff, len(swapped.suspects)) == ("no difference found", None, 0)


def test_near_twins_in_training_hide_no_copy():
    train, generated, held_out = draw(copies=15)
    twinned = np.vstack([train, train + 1e-3, train - 1e-3, train])
    assert len(fm.copying_test(twinned, generated, held_out, rng=0).suspects) == 15


def test_a_generator_that_keeps_near_the_centre_is_not_accused():
    train, generated, held_out = draw((500, 300, 300), columns=40)
    result = fm.copying_test(train, 0.5 * generated, held_out, rng=0)
    assert result.distances.max() < np.median(cdist(held_out, train).min(axis=1))
    assert not result.reject


def test_a_small_alpha_is_reached():
    result = fm.copying_test(*draw(copies=25), alpha=1e-4, rng=0)
    assert (result.reject, result.extra_resamples) == (True, 100_000)


@pytest.mark.parametrize("trials", [60, slow(2000)])
def test_the_level_holds_with_ties(trials):
    drawn = ([rows.round(1) for rows in draw((60, 25, 40), columns=2, seed=seed)] for seed in range(trials))
    tests = (fm.copying_test(*rows, n_resamples=39, permute="rows", rng=k) for k, rows in enumerate(drawn))
    assert 0.01 < np.mean([test.reject for test in tests]) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / trials)


def test_repeated_and_dependent_rows_are_allowed_for():
    train, generated, held_out = draw((300, 400, 400), columns=3)
    repeated = fm.copying_test(train, np.vstack([generated, generated[:99]]), held_out, rng=0)
    series = (lfilter([0.1], [1, -0.995], rows, axis=0) for rows in (generated, held_out))
    assert (repeated.permuted, fm.copying_test(train, *series, rng=0).permuted) == ("copies", "blocks")


@pytest.mark.parametrize("copies", [40, 300])
def test_copies_that_are_stored_together_are_not_taken_for_a_time_series(copies):
    train, generated, held_out = draw((300, 300, 300))
    generated[:copies] = train[:copies] + 0.01
    result = fm.copying_test(train, generated, held_out, rng=0)
    assert (result.pvalue, result.permuted, len(result.suspects)) == (1 / 2001, "rows", copies)


def test_held_out_rows_that_were_trained_on_cannot_tell():
    train, generated, _ = draw(copies=15)
    with pytest.warns(fm.FlashmmdWarning, match="60 rows of held_out are also in train"):
        assert fm.copying_test(train, generated, train[100:160], rng=0).verdict == "cannot tell"


def test_too_few_resamples_cannot_tell():
    with pytest.warns(fm.FlashmmdWarning, match="19 resamples"):
        assert fm.copying_test(*draw(copies=15), n_resamples=18).verdict == "cannot tell"


def test_equal_rows_give_no_evidence():
    result = fm.copying_test(*np.ones((3, 30, 2)), rng=0)
    assert result.pvalue == 1
    assert "Equal to a training row: 30 of 30 generated rows, and 30 of 30 held-out rows" in str(result)


def test_an_executor_changes_nothing():
    samples = draw((300, 150, 99), copies=15)
    with ThreadPoolExecutor(2) as pool:
        assert (
            fm.copying_test(*samples, rng=0, executor=pool).to_dict()
            == fm.copying_test(*samples, rng=0).to_dict()
        )


def test_a_table_shows_its_suspects_beside_their_originals_as_text():
    rng = np.random.default_rng(0)
    train, generated, held_out = (cases.mixed_table(rng, 120) for _ in range(3))
    train["plan"][20:35] = "<b>\x1b"
    for name, cells in generated.items():
        cells[:45:3] = train[name][20:35]
    result = fm.copying_test(train, generated, held_out, rng=0)
    assert (result.suspects[:15].tolist(), result.originals[:15].tolist()) == (
        [*range(0, 45, 3)],
        [*range(20, 35)],
    )
    assert "Equal to a training row: 15 of 120 generated rows, and 0 of 120" in str(result)
    copy, original = (
        line.split()
        for line in str(result).splitlines()
        if line.startswith(("  generated 0 ", "  train 20 "))
    )
    assert copy[3:] == original[2:]
    assert r"<b>\x1b" in copy
    page = result.to_html()
    assert (page.count("&lt;b&gt;"), "<b>" in page, "train 34" in page) == (30, False, True)


def test_texts_are_shown_through_features():
    rng = np.random.default_rng(0)
    train, generated, held_out = (
        ["".join(rng.choice([*"abcdefgh"], 30)) for _ in range(60)] for _ in range(3)
    )
    generated[:36:3] = [text[:-1] + "h" for text in train[:12]]
    result = fm.copying_test(
        train, generated, held_out, features=lambda ts: [[*map(ord, t)] for t in ts], rng=0
    )
    assert len(result.suspects) == 12
    assert generated[result.suspects[0]] in str(result)
    assert train[11] in result.to_html()


@pytest.mark.parametrize("features", [None, lambda images: images[:, 0]])
def test_images_are_drawn_beside_their_originals(features, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    train, generated, held_out = (rows.reshape(-1, 3, 6, 6) for rows in draw(copies=12, columns=108, noise=0))
    result = fm.copying_test(train, generated, held_out, features=features, rng=0)
    figure = result.plot()
    frame = figure.axes[0].images[0].get_array()[2:26, 2:50]
    pyplot.close(figure)
    np.testing.assert_array_equal(frame[:, :24], frame[:, 24:])
    assert np.corrcoef(frame[::4, 24::4, 1].ravel(), train[0, 1].ravel())[0, 1] > 0.99
    result.to_html(tmp_path / "copies.html")
    assert "data:image/png" in (tmp_path / "copies.html").read_text("utf-8")


@pytest.mark.slow
def test_noisy_copies_among_digits_are_found_and_fresh_digits_are_not_accused(data):
    rng = np.random.default_rng(0)
    images = rng.permutation(np.load(data / "mnist_test.npz")["images"]).astype(np.float32)
    generated, held_out, train = np.split(images, [1000, 2000])
    assert not fm.copying_test(train, generated, held_out, rng=0).reject
    generated[::20] = train[:50] + rng.normal(0, 12, (50, 28, 28))
    result = fm.copying_test(train, generated, held_out, rng=0)
    are_copies = result.suspects == 20 * result.originals
    assert (result.pvalue < 0.001, are_copies.sum() >= 47, (~are_copies).sum() <= 5) == (True, True, True)
