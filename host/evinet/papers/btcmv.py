"""BTC-MV's three experiments: its error as rows go missing, as values do, and by number of neighbours."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import scale

from evinet.learn import BTCMV
from evinet.learn.scoring import match_clusters
from evinet.papers.figures import Section, installed, load, percent, with_gaps

TITLE = "BTC-MV: clustering incomplete rows in several views (Ma et al. 2022)"

#: Takes rows and a number of clusters, and returns each row's cluster.
Method = Callable[[np.ndarray, int], np.ndarray]

_WEIGHT_UPDATES = 3


def _k_means(X: np.ndarray, n_clusters: int) -> np.ndarray:
    return KMeans(n_clusters, n_init=5, random_state=0).fit_predict(X)


def _btcmv(X: np.ndarray, n_clusters: int, **options: int) -> np.ndarray:
    return BTCMV(n_clusters).set_params(**options).fit_predict(X)


#: With one view, BTC-MV's clustering is plain fuzzy c-means.
_fuzzy_c_means = partial(_btcmv, views=1)


def _in_views(method: Method, X: np.ndarray, n_clusters: int) -> np.ndarray:
    """One partition for both views, each view weighted by one over its scatter within the clusters."""
    views, labels = np.array_split(X, 2, axis=1), method(X, n_clusters)
    for _ in range(_WEIGHT_UPDATES):
        clusters = [labels == cluster for cluster in np.unique(labels)]
        scatter = np.array(
            [sum(view[rows].var(axis=0).sum() * rows.sum() for rows in clusters) for view in views]
        )
        weights = (1 / scatter) / (1 / scatter).sum()
        labels = method(
            np.hstack([view * weight for view, weight in zip(views, weights, strict=True)]), n_clusters
        )
    return labels


def _after(imputer: type, method: Method) -> Method:
    return lambda X, n_clusters: method(imputer().fit_transform(X), n_clusters)


_METHODS: dict[str, Method] = {
    "BTC-MV": _btcmv,
    "BTC-MV with one view": _fuzzy_c_means,
    "MI-KM": _after(SimpleImputer, _k_means),
    "MI-KMVC": _after(SimpleImputer, partial(_in_views, _k_means)),
    "KNNI-FCM": _after(KNNImputer, _fuzzy_c_means),
    "KNNI-MFCM": _after(KNNImputer, partial(_in_views, _fuzzy_c_means)),
}


def _error(method: Method, name: str, repeats: int, rows: float, values: float = 0.5) -> float:
    """The share of rows in the wrong cluster, when the share `rows` of them lose the share `values`."""
    X, y = load(name)
    X, n_clusters = X if name == "Iris" else scale(X), len(np.unique(y))
    right = []
    for run in range(repeats):
        labels = method(with_gaps(X, rows, np.random.default_rng(run), values), n_clusters)
        right.append(match_clusters(labels, y, n_clusters)[np.arange(len(y)), labels].mean())
    return 1 - float(np.mean(right))


def sections(repeats: int) -> Iterator[Section]:
    names, advice = installed("Iris", "Wine", "Breast cancer", "Penguins")
    yield Section(
        "Error as rows lose half their values",
        [
            percent(f"{name}, {title}, {share:.0%} of rows", _error(method, name, repeats, share))
            for name in names
            for title, method in _METHODS.items()
            for share in (0.1, 0.3, 0.5)
        ],
        "We lack the paper's tables and formulas, so BTC-MV and the two baselines in views are "
        "reconstructions from its prose, and the data sets are our choice. MI fills gaps with means and KNNI "
        "from neighbours; KM is k-means and FCM fuzzy c-means. The views are the two halves of the columns, "
        "and all but Iris are standardised. The paper finds BTC-MV best throughout, and we do not."
        f"{advice}",
    )
    yield Section(
        "Error as 30% of Iris's rows lose more values",
        [
            percent(f"{title}, {share:.0%} of the values", _error(method, "Iris", repeats, 0.3, share))
            for title, method in _METHODS.items()
            for share in (0.25, 0.5, 0.75)
        ],
        "The paper reports that the error rises.",
    )
    yield Section(
        "Error by the number of neighbours, with 30% of Iris's rows incomplete",
        [
            percent(f"{k} neighbours", _error(partial(_btcmv, n_neighbors=k), "Iris", repeats, 0.3))
            for k in (3, 5, 10, 20)
        ],
        "The paper reports little change from 3 to 20.",
    )
