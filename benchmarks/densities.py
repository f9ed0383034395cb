"""The families on arrays, against scipy.stats."""

from collections.abc import Iterator
from functools import partial

from scipy import stats

import symrec as sr
from benchmarks.harness import Comparison, main, measure_warm_time

PEERS = {
    "Normal(5, 9)": stats.norm(5, 9),
    "Gamma(2.5, 2)": stats.gamma(2.5, scale=2),
    "Beta(2.5, 5)": stats.beta(2.5, 5),
    "Truncated(Normal(0, 1), 3, 5)": stats.truncnorm(3, 5),
}


def comparisons() -> Iterator[Comparison]:
    """Density, distribution function and quantiles, on few points and on many."""
    for text, peer in PEERS.items():
        distribution = sr.distribution(text)
        for point_count in 100, 100_000:
            points = distribution.sample(point_count)
            jobs = ("pdf", "pdf", points), ("cdf", "cdf", points), ("quantile", "ppf", distribution.cdf(points))
            for symrec_method, peer_method, arguments in jobs:
                times = (
                    measure_warm_time(partial(job, arguments), 0.1)
                    for job in (getattr(distribution, symrec_method), getattr(peer, peer_method))
                )
                yield Comparison(f"{text}.{symrec_method}, {point_count:,} points", "scipy.stats", *times, 2)


if __name__ == "__main__":
    main(comparisons)
