"""The differentiable MMD²."""

import doctest
import functools
import warnings

import numpy as np
import pytest

import flashmmd as fm
import oracle

torch = pytest.importorskip("torch")

import flashmmd.torch  # noqa: E402
from flashmmd._loss import native, tiles  # noqa: E402
from flashmmd.torch import mmd2_loss  # noqa: E402

DISTANCE_KERNELS = [
    fm.Gaussian(1.5),
    fm.Laplace(2),
    fm.IMQ(0.7),
    fm.RationalQuadratic(1.2),
    fm.RationalQuadratic(1.2, 2.5),
    *(fm.Matern(1.3, nu) for nu in (0.5, 1.5, 2.5, 3.5, 4.5)),
    fm.Matern(3, 2.5, "l1"),
    *(fm.Energy(power) for power in (0.5, 1, 2)),
]
KERNELS = [*DISTANCE_KERNELS, fm.Linear(), fm.Polynomial(), fm.Polynomial(1, 2, 3), fm.Polynomial(2, 0.3, -1)]
BANK = [fm.Gaussian(1), fm.Gaussian(3), fm.Laplace(2), fm.Energy(), fm.Linear()]


@pytest.fixture(params=["tiles", "native"])
def route(request, monkeypatch):
    monkeypatch.setattr(native, "suits", lambda pairs: request.param == "native")
    monkeypatch.setattr(tiles, "_DIFFERENCES", 4000)


def samples(m, n, *shape, dtype=torch.float64):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(m, *shape)), rng.normal(0.5, 1.3, size=(n, *shape))
    return torch.tensor(x, dtype=dtype), torch.tensor(y, dtype=dtype)


def value_and_gradient(x, y, kernels, **options):
    x, y = (sample.detach().requires_grad_() for sample in (x, y))
    loss = mmd2_loss(x, y, kernels, **options)
    return loss.detach(), torch.cat(torch.autograd.grad(loss, (x, y)))


def dense(z, m, kernels, unbiased):
    return oracle.permuted_mmd2(z, np.arange(len(z)) < m, kernels, unbiased).sum()


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_gradcheck_and_value(kernel, route):
    x, y = (sample.requires_grad_() for sample in samples(3, 4, 2))
    for unbiased in (True, False):
        expected = fm.mmd2(x, y, kernel, unbiased)
        assert mmd2_loss(x, y, kernel, unbiased=unbiased).item() == pytest.approx(expected, abs=1e-12)
    assert torch.autograd.gradcheck(lambda x, y: 3 * mmd2_loss(x, y, kernel), (x, y), atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize("unbiased", [True, False])
@pytest.mark.parametrize(("m", "n", "columns"), [(401, 37, 3), (19, 23, 70)])
def test_many_tiles_agree_with_the_oracle(m, n, columns, unbiased, route):
    x, y = samples(m, n, columns)
    kernels, z = [*BANK, fm.Polynomial()], torch.cat([x, y]).numpy()
    value, gradient = value_and_gradient(x, y, kernels, unbiased=unbiased)
    assert value.item() == pytest.approx(dense(z, m, kernels, unbiased), rel=1e-12)
    step = 1e-7 * np.random.default_rng(1).normal(size=z.shape)
    change = (dense(z + step, m, kernels, unbiased) - dense(z - step, m, kernels, unbiased)) / 2
    assert (gradient.numpy() * step).sum() == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize("unbiased", [True, False])
def test_native_loops_agree_with_the_tiles_on_any_threads(unbiased, isa, monkeypatch):
    x, y = samples(581, 70, 3)
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        found.append(value_and_gradient(x, y, [*BANK, fm.Polynomial()], unbiased=unbiased))
    torch.testing.assert_close(*found, rtol=0, atol=0)
    monkeypatch.setattr(native, "suits", lambda pairs: False)
    expected = value_and_gradient(x, y, [*BANK, fm.Polynomial()], unbiased=unbiased)
    torch.testing.assert_close(found[0], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kernel", DISTANCE_KERNELS, ids=str)
def test_equal_rows_add_no_gradient(kernel, route):
    x, y = samples(4, 5, 3)
    x[1], y[0], y[2] = x[0], x[0], x[3]
    # A central difference is also 0 at a symmetric corner.
    assert torch.autograd.gradcheck(lambda x: mmd2_loss(x, y, kernel), x.requires_grad_(), atol=1e-6)
    value, gradient = value_and_gradient(torch.ones(3, 2), torch.ones(4, 2), kernel)
    assert abs(value) < 1e-15
    assert not gradient.any()


def test_close_rows_far_from_the_rest_keep_their_digits(route):
    x, y = (torch.round(sample * 2**10) / 2**10 for sample in samples(9, 9, 3))
    x[:3], y[:3] = x[:3] + 50, y[:3] + 50
    far_x, far_y = x.clone(), y.clone()
    far_x[:3], far_y[:3] = x[:3] + 1e9, y[:3] + 1e9
    expected = value_and_gradient(x, y, fm.Gaussian(1))
    torch.testing.assert_close(value_and_gradient(far_x, far_y, fm.Gaussian(1)), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("dtype", "offset"), [(torch.float32, 1e5), (torch.float64, 1e14)])
def test_offsets_cost_no_digits(dtype, offset, route):
    x, y = (torch.round(sample * 8) / 8 for sample in samples(9, 12, 3, dtype=dtype))
    moved, expected = value_and_gradient(x + offset, y + offset, BANK), value_and_gradient(x, y, BANK)
    torch.testing.assert_close(moved, expected, rtol=0, atol=0)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit, route):
    x, y = samples(9, 12, 3)
    value, gradient = value_and_gradient(x * unit, y * unit, fm.Matern(unit))
    torch.testing.assert_close((value, gradient * unit), value_and_gradient(x, y, fm.Matern(1)))


def test_a_vanishing_bandwidth_gives_zeros(route):
    value, gradient = value_and_gradient(*samples(5, 6, 2), [fm.Gaussian(1e-200), fm.Matern(1e-200, 4.5)])
    assert value == 0
    assert not gradient.any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_narrow_types_are_rounded_only_at_the_end(dtype, route):
    if dtype == torch.float16:
        pytest.importorskip("torch", minversion="2.3")  # Older releases have no such autocast on the CPU.
    x, y = samples(9, 12, 2, 3, dtype=dtype)
    with torch.autocast("cpu", torch.float16 if dtype == torch.float16 else torch.bfloat16):
        found = value_and_gradient(x, y, BANK)
    value, gradient = value_and_gradient(x.double().flatten(1), y.double().flatten(1), BANK)
    torch.testing.assert_close(found, (value.float(), gradient.to(dtype).reshape(21, 2, 3)), rtol=0, atol=0)


def test_integers_do_not_wrap():
    x, y = torch.tensor([[0, 16, 32], [128, 144, 160]], dtype=torch.uint8)
    assert mmd2_loss(x, y, fm.Gaussian(16)).item() == pytest.approx(0.898931065047)


def test_one_tensor_as_both_samples_and_a_second_backward_pass():
    x = samples(6, 2, 2)[0].requires_grad_()
    loss = mmd2_loss(x, x, BANK)
    loss.backward(retain_graph=True)
    loss.backward()
    torch.testing.assert_close(x.grad, 4 * value_and_gradient(x, x, BANK)[1][:6])
    with torch.no_grad():
        assert mmd2_loss(x, x, BANK) == loss


def test_a_second_derivative_raises():
    x, y = samples(4, 5, 2)
    loss = mmd2_loss(x.requires_grad_(), y, BANK)
    (gradient,) = torch.autograd.grad(loss, x, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (loss + gradient.square().sum()).backward()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda x: mmd2_loss(x, y, BANK), x)


def with_gradients(function, *inputs):
    """Return the values, and the gradients of a sum in which each value has a weight of its own."""
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    values = function(*inputs)
    weights = torch.arange(2, 2 + values.numel()).reshape(values.shape)
    return values.detach(), *torch.autograd.grad((weights * values).sum(), inputs)


def bank_loss(x, y):
    return mmd2_loss(x, y, [*BANK, fm.Matern(2, 2.5, "l1"), fm.Polynomial()])


def one_by_one(xs, ys):
    return torch.stack([bank_loss(x, y) for x, y in zip(xs, ys, strict=True)])


def stacks():
    """Return four samples of five rows, and four of six."""
    return tuple(sample.movedim(1, 0) for sample in samples(5, 6, 4, 3))


def test_vmap_equals_a_loop(route):
    xs, ys = stacks()
    expected = with_gradients(one_by_one, xs, ys)
    for mapped in (
        torch.vmap(bank_loss),
        lambda xs, ys: torch.vmap(bank_loss, (2, 1))(xs.movedim(0, 2), ys.movedim(0, 1)),
        lambda *both: torch.vmap(torch.vmap(bank_loss))(*(z.unflatten(0, (2, 2)) for z in both)).flatten(),
    ):
        torch.testing.assert_close(with_gradients(mapped, xs, ys), expected, rtol=0, atol=0)
        torch.testing.assert_close(mapped(xs, ys), expected[0], rtol=0, atol=1e-13)
    shared = with_gradients(torch.vmap(bank_loss, (0, None)), xs, ys[0])
    torch.testing.assert_close(shared, with_gradients(lambda xs, y: one_by_one(xs, [y] * 4), xs, ys[0]))


def test_functional_gradients_equal_autograds():
    xs, ys = stacks()
    expected = torch.stack([with_gradients(bank_loss, x, y)[1] / 2 for x, y in zip(xs, ys, strict=True)])
    found = [
        torch.stack([torch.func.grad(bank_loss)(x, y) for x, y in zip(xs, ys, strict=True)]),
        torch.vmap(torch.func.grad(bank_loss))(xs, ys),
        torch.func.grad(lambda xs: torch.vmap(bank_loss)(xs, ys).sum())(xs),
        torch.func.jacrev(torch.vmap(bank_loss))(xs, ys).sum(dim=0),
    ]
    torch.testing.assert_close(found, [expected] * 4, rtol=0, atol=0)


def test_vmap_keeps_the_refusals():
    xs, ys = stacks()
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.vmap(torch.func.jacrev(torch.func.grad(bank_loss)))(xs, ys)
    ys[2, 1, 0] = np.nan
    with pytest.raises(ValueError, match="y has NaN at row 1, column 0"):
        torch.vmap(bank_loss)(xs, ys)


@pytest.fixture
def compiled():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The compiler uses deprecated parts of PyTorch.
        yield functools.partial(torch.compile, fullgraph=True)
    torch.compiler.reset()


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_compiled_equals_eager(compiler, compiled):
    loss = compiled(bank_loss, backend=compiler)
    for m, n in [(5, 6), (9, 7), (12, 8)]:  # The second size makes the compiler generalise.
        x, y = samples(m, n, 3, dtype=torch.float32)
        torch.testing.assert_close(
            with_gradients(loss, x, y), with_gradients(bank_loss, x, y), rtol=0, atol=0
        )
    x[1, 2] = np.inf
    with pytest.raises(ValueError, match="x has infinity at row 1, column 2"):
        with_gradients(loss, x, y)


@pytest.mark.slow
@pytest.mark.parametrize("dynamic", [None, True])
def test_a_compiled_loss_follows_its_arguments(dynamic, compiled):
    loss = compiled(mmd2_loss, backend="aot_eager", dynamic=dynamic)
    kernels = [fm.Gaussian(1), fm.Gaussian(2), fm.Gaussian(0.3), KERNELS, KERNELS]
    for columns, kernel in enumerate(kernels, 2):
        arguments, options = (*samples(5, 6, columns), kernel), {"unbiased": columns < 5}
        assert loss(*arguments, **options) == mmd2_loss(*arguments, **options)


@pytest.mark.slow
def test_compiled_transforms_equal_eager_ones(compiled):
    xs, ys = stacks()
    found = with_gradients(compiled(torch.vmap(bank_loss), backend="aot_eager"), xs, ys)
    torch.testing.assert_close(found, with_gradients(one_by_one, xs, ys), rtol=0, atol=0)
    gradients = torch.vmap(torch.func.grad(bank_loss))
    torch.testing.assert_close(compiled(gradients, backend="aot_eager")(xs, ys), gradients(xs, ys))


@pytest.mark.cuda
@pytest.mark.hardware
def test_tensors_stay_on_their_gpu():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    x, y = samples(2100, 50, 3)
    expected = tuple(part.cuda() for part in value_and_gradient(x, y, BANK))
    torch.testing.assert_close(value_and_gradient(x.cuda(), y.cuda(), BANK), expected)


class Subclass(fm.Gaussian):
    pass


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"kernels": fm.Precomputed(np.eye(4))}, TypeError, "derivative of a Precomputed"),
        ({"kernels": [fm.Linear(), Subclass(1)]}, TypeError, "derivative of a Subclass"),
        ({"kernels": "gaussian"}, TypeError, "Expected a kernel"),
        ({"kernels": []}, ValueError, "from 1 to"),
        ({"x": np.ones((3, 2))}, TypeError, "x must be a tensor"),
        ({"x": torch.ones(1, 2)}, ValueError, "two rows"),
        ({"x": torch.ones(3, 5)}, ValueError, "x has 5 columns and y has 2"),
        ({"x": torch.ones(3, 2) * 1j}, TypeError, "complex"),
        ({"x": torch.full((3, 2), 2**60)}, ValueError, "integers too large"),
        ({"y": torch.tensor([[0, 1], [np.nan, 2]])}, ValueError, "y has NaN at row 1, column 0"),
        ({"y": torch.full((2, 2), 1e30), "kernels": fm.Polynomial(20)}, ValueError, "overflowed"),
        ({"unbiased": "no"}, TypeError, "True or False"),
    ],
)
def test_bad_input_is_named(change, error, message):
    with pytest.raises(error, match=message):
        mmd2_loss(**{"x": torch.ones(3, 2), "y": torch.zeros(3, 2), "kernels": BANK} | change)


def test_the_docstring_example_runs():
    assert doctest.testmod(flashmmd.torch) == (0, 5)


@pytest.mark.slow
@pytest.mark.process
@pytest.mark.parametrize("columns", [10, 100])
def test_memory_is_linear(columns, run_python):
    code = f"""
        import torch
        from flashmmd.torch import mmd2_loss
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        x, y = torch.randn(2, 8000, {columns}).requires_grad_()
        before = peak()
        mmd2_loss(x, y, fm.Gaussian(3)).backward()
        print(peak() - before)
    """
    assert int(run_python(code).stdout) < 200_000  # kB; one float32 block of the matrix takes 256,000
