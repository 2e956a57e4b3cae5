"""Labels, counts and outliers: accuracy on public data, and speed beside scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import process_time
from timeit import repeat

import numpy as np
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

import statespace_gp as sg
from statespace_gp import kernels as K
from statespace_gp import likelihoods as L

from .timing import duration, print_table, verdict

DATA = Path(__file__).parents[2] / "shared" / "data"


def coal() -> list[str]:
    t, y = np.loadtxt(DATA / "coal_binned.csv").T
    folds = np.loadtxt(DATA / "coal_folds.csv").astype(int)[:330].reshape(10, 33)
    gp, scores, times = sg.GP(K.Matern52(), likelihood=L.Poisson()), [], []
    gp.fit(t, y)  # loads the compiled code
    for k, test in enumerate(folds):
        train, start = np.delete(folds, k, axis=0).ravel(), process_time()
        scores.append(-gp.fit(t[train], y[train]).log_predictive(t[test], y[test]).mean())
        times.append(process_time() - start)
    score = np.mean(scores)
    return [
        "Coal-mining counts, `Matern52`, ten folds",
        f"Negative log predictive density {score:.3f}",
        f"At most 0.93: {verdict(score <= 0.93)}",
        f"{duration(np.mean(times))} a fold",
    ]


def outliers() -> list[str]:
    rows, kernel = np.loadtxt(DATA / "neal_outliers.txt"), K.Matern52()
    robust = sg.GP(kernel, likelihood=L.StudentT())
    score, plain = (
        gp.fit(*rows[:100].T).log_predictive(*rows[100:].T).mean() for gp in (robust, sg.GP(kernel))
    )
    start = process_time()
    robust.fit(*rows[:100].T)
    return [
        "Neal's outliers, `Matern52`, `StudentT`",
        f"Mean test log density {score:.3f}; with Gaussian errors {plain:.3f}",
        f"At least 0.2: {verdict(score >= 0.2)}",
        duration(process_time() - start),
    ]


def three_way() -> list[str]:
    rows, start = np.loadtxt(DATA / "neal_three_way.txt"), process_time()
    gp = sg.GP(K.SquaredExponential(name="k"), likelihood=L.Categorical(), solver="dense")
    fit = gp.fit(rows[:400, :4], rows[:400, 4])
    error = np.mean(fit.predict(rows[400:, :4], observed=True).most_likely != rows[400:, 4])
    lengths = ", ".join(f"{fit.params[f'k.lengthscale[{i}]']:.3g}" for i in range(4))
    return [
        "Neal's three classes, four inputs, `SquaredExponential`, dense",
        f"Test error {error:.1%}; lengthscales {lengths}",
        f"At most 21%: {verdict(error <= 0.21)}",
        duration(process_time() - start),
    ]


def labels(t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The link is logistic, which is scikit-learn's and not ours."""
    return rng.logistic(size=len(t)) < 2 * np.sin(t / 5) + np.sin(t / 2.1)


def against_scikit_learn() -> Iterator[list[str]]:
    """Each call learns from 1,000 labels, and gives probabilities at 1,000 other times."""
    rng = np.random.default_rng(0)
    t, new = rng.uniform(0, 100, 1000), rng.uniform(0, 100, 1000)
    y, truth = labels(t, rng), np.array([labels(new, rng) for _ in range(100)])
    found = {}

    def ours(learn: bool) -> None:
        gp = sg.GP(K.Matern32() if learn else found["gp"].kernel, likelihood=L.Bernoulli())
        posterior = gp.fit(t, y) if learn else gp.condition(t, y)
        found.update(gp=posterior.gp, ours=posterior.predict(new, observed=True).mean)

    def theirs(learn: bool) -> None:
        kernel = ConstantKernel() * Matern(nu=1.5) if learn else found["kernel"]
        peer = GaussianProcessClassifier(kernel, optimizer="fmin_l_bfgs_b" if learn else None)
        peer.fit(t[:, None], y)
        found.update(kernel=peer.kernel_, theirs=peer.predict_proba(new[:, None])[:, 1])

    def scores(chance: np.ndarray) -> str:
        loss = -np.log(np.where(truth, chance, 1 - chance)).mean()
        return f"{np.mean((chance > 0.5) == truth):.1%}, {loss:.4f}"

    for name, learn in (("Learning the kernel", True), ("At the learned kernel", False)):
        slow, fast = (
            min(repeat(partial(job, learn), timer=process_time, repeat=count, number=1))
            for job, count in ((theirs, 3), (ours, 10))
        )
        cells = [duration(slow), duration(fast), f"{slow / fast:.0f}x"]
        yield [name, *cells, scores(found["theirs"]), scores(found["ours"])]


def long_series(sizes: tuple[int, ...]) -> Iterator[list[str]]:
    for likelihood in (L.Bernoulli(), L.Poisson(), L.StudentT(), L.Categorical(3)):
        noise, times = 0.3 if likelihood.noisy else None, []
        gp = sg.GP(K.Matern32(1.0, 50.0), noise, likelihood=likelihood)
        for n in (100, *sizes):
            t = np.sort(np.random.default_rng(0).uniform(0, n, n))
            y, start = gp.sample(t, rng=1, observed=True), process_time()
            gp.condition(t, y)
            times.append(process_time() - start)
        yield [f"`{type(likelihood).__name__}`", *map(duration, times[1:])]


def long_fit(n: int) -> float:
    t = np.sort(np.random.default_rng(0).uniform(0, n, n))
    y = sg.GP(K.Matern32(1.0, 50.0), likelihood=L.Bernoulli()).sample(t, rng=1, observed=True)
    start = process_time()
    sg.GP(K.Matern32(), likelihood=L.Bernoulli()).fit(t, y)
    return process_time() - start


def refitted(runs: int) -> Iterator[list[str]]:
    """Simulate 600 labels, and fit their kernel."""
    t = np.arange(600.0)
    for classes, sigma in ((3, 1.0), (3, 3.0), (5, 2.0)):
        gp = sg.GP(K.Matern32(sigma, 6.0), mean=sg.Fixed(0.0), likelihood=L.Categorical(classes))
        fits = (gp.fit(t, gp.sample(t, rng=seed, observed=True), starts=1) for seed in range(runs))
        logs = np.log([fit.params["matern32.sigma"] / sigma for fit in fits])
        ratio = f"{np.exp(logs.mean()):.2f} ± {logs.std(ddof=1) / runs**0.5:.2f}"
        yield [f"{classes} classes, `sigma` = {sigma:g}", ratio]


def coverage(runs: int) -> Iterator[list[str]]:
    """The signal moves so much between points that an outlier often passes for it."""
    rng, kernel, noise = np.random.default_rng(0), K.Matern32(1.0, 2.0), 0.05
    for df in (4.0, 2.0, 1.0):
        gp, rows = sg.GP(kernel, noise, likelihood=L.StudentT(df)), []
        for t in np.sort(rng.uniform(0, 500, (runs, 500))):
            f, errors = sg.GP(kernel).sample(t, rng=rng), noise * rng.standard_t(df, 500)
            found = gp.condition(t, f + errors).predict()
            rows.append((found.mean - f) / found.sd)
        z = np.abs(rows)
        held = (f"{np.mean(z < limit):.1%}" for limit in (1.96, 3.29))
        yield [f"`StudentT`, df = {df:g}", *held, f"{np.mean(z**2) ** 0.5:.2f}"]


def main(quick: bool = False) -> None:
    if DATA.exists():
        jobs = (coal, outliers) if quick else (coal, outliers, three_way)
        print_table(["Data and model", "Result", "Target", "CPU time"], (job() for job in jobs))
    else:
        print(f"The public data sets are not in {DATA}.\n")
    scores = ["Its accuracy, log loss", "Ours"]
    print_table(
        ["CPU time for 1,000 labels", "scikit-learn", "Ours", "Speed-up", *scores],
        against_scikit_learn(),
    )
    sizes = (1000, 10_000) if quick else (1000, 100_000, 1_000_000)
    print_table(["CPU time of `condition`", *(f"n = {n:,}" for n in sizes)], long_series(sizes))
    print(f"`fit` of {sizes[-1]:,} `Bernoulli` labels: {duration(long_fit(sizes[-1]))}\n")
    runs = 3 if quick else 40
    print_table([f"Mean of {runs} simulations", "Fitted `sigma` over the true one"], refitted(runs))
    bands = ["In the 95% band", "In the 99.9% band", "RMS error over sd"]
    print_table([f"True f, in {runs} simulations", *bands], coverage(runs))
