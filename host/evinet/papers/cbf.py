"""The correlation belief function's six worked examples, and its experiments in classification."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

from evinet.belief import MassFunction, combine, correlation_belief
from evinet.learn import CorrelationBeliefClassifier
from evinet.papers.figures import Figure, Section, accuracy, held_out, installed, load, percent

TITLE = "The correlation belief function (Tang et al. 2023)"


def _sources(*sources: dict[str, float], frame: str = "abc") -> np.ndarray:
    """Mass functions whose sets are written as strings of one-letter classes."""
    return np.array([MassFunction({tuple(k): v for k, v in m.items()}, tuple(frame)).array for m in sources])


def _masses(what: str, masses: np.ndarray, **published: str | None) -> list[Figure]:
    named = MassFunction(masses, tuple("abc"[: len(masses).bit_length() - 1]))
    return [Figure(f"{what} m({held})", named[tuple(held)], text) for held, text in published.items()]


def _first_example() -> Iterator[Section]:
    sources = _sources({"a": 0.99, "b": 0.01}, {"b": 0.01, "c": 0.99})
    yield Section(
        "Example 1: two sources in high conflict", _masses("Dempster", combine(sources), a="0", b="1")
    )
    printed = {"a": "0.8054", "b": "0.0041", "ab": "0.0714", "ac": "0.0711", "bc": "0.0004", "abc": "0.0476"}
    corrected = _sources({"a": 0.99, "ab": 0.01})[0]
    yield Section(
        "Example 1: the first source, modified",
        _masses("input as printed:", correlation_belief(sources[0]), **printed)
        + _masses("input corrected:", correlation_belief(corrected), **printed),
        "The paper prints the input m(b) = 0.01 but works with m(ab) = 0.01.",
    )
    perturbed = _sources({"a": 0.989, "ab": 0.01, "ac": 0.001}, {"b": 0.01, "c": 0.989, "ac": 0.001})
    yield Section(
        "Example 1, perturbed",
        _masses("Dempster", combine(perturbed), a="0.477", b="0.048", c="0.475", ac="0"),
        "The exact values are 999, 100, 989 and 1 over 2089, so the paper's arithmetic is slightly off.",
    )


def _other_examples() -> Iterator[Section]:
    fused = combine(_sources({"a": 1}, {"b": 1}, frame="ab"), "cbf")
    yield Section("Example 2: total conflict", _masses("fused", fused, a="0.455", b="0.455", ab="0.09"))
    fused = combine(_sources({"a": 0.9, "b": 0.1}, *[{"a": 0.1, "b": 0.1, "c": 0.8}] * 2), "cbf")
    printed = {"a": "0.296", "b": "0.062", "c": "0.624", "ab": "0.003", "ac": "0.010", "bc": "0.005"}
    yield Section("Example 3: one source's veto", _masses("fused", fused, **printed, abc="0.001"))
    sources = _sources({"a": 0.35, "ab": 0.65}, *[{"c": 0.8, "abc": 0.2}] * 4)
    figures = _masses("Dempster, 5 sources:", combine(sources), a="0.35", ab="0.65")
    for count in range(2, 6):
        figures += _masses(f"fused, {count} sources:", combine(sources[:count], "cbf"), c=None)
    yield Section(
        "Example 4: ever more sources against one", figures, "The paper only plots the fused masses."
    )
    sources = _sources({"a": 1}, {"a": 1}, frame="ab")
    yield Section(
        "Example 5: two sources that agree",
        _masses("modified", correlation_belief(sources[0]), a="0.833", ab="0.167")
        + _masses("fused", combine(sources, "cbf"), a="0.972", b="0", ab="0.028"),
    )
    sources = _sources({"a": 0.9, "abc": 0.1}, {"a": 0.05, "b": 0.05, "c": 0.9})
    yield Section(
        "Example 6",
        _masses("fused", combine(sources, "cbf"), a=None, c=None)
        + _masses("Dempster", combine(sources), a=None, c=None),
        "We lack the paper's table. Its text puts a slightly above c, and Dempster's rule the other way.",
    )


def _split_scores(training_share: float, splits: int, rule: str = "cbf") -> np.ndarray:
    plan = StratifiedShuffleSplit(splits, train_size=training_share, random_state=0)
    return cross_val_score(CorrelationBeliefClassifier(rule), *load("Iris"), cv=plan)


def _precision_and_recall(name: str, repeats: int) -> Section:
    model = CorrelationBeliefClassifier()
    folds = [(labels, model.predict(rows)) for rows, labels in held_out(model, *load(name), repeats)]
    truth, predicted = np.concatenate(folds, axis=1)
    figures = []
    for average in (None, "macro", "weighted"):
        scores = precision_recall_fscore_support(truth, predicted, average=average)[:3]
        for measure, score in zip(("precision", "recall", "F1"), scores, strict=True):
            if average is None:
                figures += [percent(f"{measure}, class {t}", each) for t, each in enumerate(score, 1)]
            else:
                published = "93.33" if name == "Iris" and measure != "F1" else None
                figures.append(percent(f"{measure}, {average} average", score, published))
    note = "Ours are cross-validated. We lack the paper's table, and its text quotes one split of Iris."
    return Section(f"{name}: precision, recall and F1", figures, note)


def _training_shares(repeats: int) -> Section:
    return Section(
        "Iris by the share of rows trained on",
        [
            percent(f"{rule}, trained on {share:.0%}", _split_scores(share, 2 * repeats, rule).mean())
            for rule in ("cbf", "wang")
            for share in np.arange(1, 10) / 10
        ],
        f"Means over {2 * repeats} splits. The paper plots a rise that levels off above 80%, with its rule "
        "mostly ahead of Wang's.",
    )


def _rules_compared(repeats: int) -> Section:
    names, advice = installed("Iris", "Wine", "Penguins")
    figures = []
    for name in names:
        X, y = load(name)
        # The paper uses two of the penguins' measures, and does not say which. We take the two of the bill.
        rows = X[:, :2] if name == "Penguins" else X
        for rule in ("cbf", "dempster", "yager", "murphy", "deng", "wang", "jing_tang"):
            figures.append(
                percent(f"{name}, {rule}", accuracy(CorrelationBeliefClassifier(rule), rows, y, repeats))
            )
    return Section(
        "The rules compared",
        figures,
        "The paper plots one split, on which its rule leads. Cross-validated, it has no steady lead over the "
        "other rules that soften conflict. Total conflict counts as an error. We could not find the "
        f"equations of Abellan's rule, nor a package that holds the Seeds data.{advice}",
    )


def sections(repeats: int) -> Iterator[Section]:
    yield from _first_example()
    yield from _other_examples()
    scores = _split_scores(0.8, 10 * repeats)
    yield Section(
        "Iris",
        [
            percent("accuracy, trained on 80%", scores.mean(), "93.33"),
            percent("deviation between splits", scores.std()),
            percent("splits with exactly 28 of 30 right", np.isclose(scores, 28 / 30).mean()),
            percent("accuracy, trained on 40%", _split_scores(0.4, 10 * repeats).mean(), "90.44"),
        ],
        f"Ours are means over {len(scores)} random splits. The paper's first figure is one split, "
        "28 of 30, and its second is the mean of ten; it does not say how memberships become masses.",
    )
    models = {kind: CorrelationBeliefClassifier(masses=kind) for kind in ("nested", "single", "allmin")}
    yield Section(
        "Wine",
        [
            percent(f"accuracy, {k} masses", accuracy(m, *load("Wine"), repeats), "86.25")
            for k, m in models.items()
        ],
        "The paper does not say how memberships become masses. Its figure lies between our three readings.",
    )
    yield from (_precision_and_recall(name, repeats) for name in ("Iris", "Wine"))
    yield _training_shares(repeats)
    yield _rules_compared(repeats)
