import json

import numpy as np

from evinet.charts import Grid
from evinet.reports.report import report_sections, write_report
from tests.support.browser import chromium

MARKUP = "</script><b>%{x}<a href=x>&amp;"
HISTORY = f"""Transformer,Date,H2,CH4,C2H6,C2H4,C2H2
Quiet,2024-01-15,5,2,1,1,0
{MARKUP},2024-06-15,800,130,20,220,330
{MARKUP},2024-01-15,6,2,1,60,0
Quiet,2024-06-15,abc,2,1,1,0
"""


def blocks_of(judged):
    return {section.heading: section.blocks for section in report_sections(judged)}


def test_samples_are_ranked_by_urgency_and_a_bad_row_is_listed_apart(judge):
    judged = judge(HISTORY)
    blocks = blocks_of(judged)
    lines = [int(row[0]) for row in blocks["Samples by urgency"][-1].rows]
    assert (lines[0], sorted(lines)) == (3, [2, 3, 4])
    assert (np.diff(judged.diagnoses.urgency[np.array(lines) - 2]) <= 0).all()
    assert blocks["Rows without a diagnosis"][-1].rows[0][-1] == 'H2: "abc" is not a number'
    assert [row[:2] for row in blocks["Latest condition"][-1].rows] == [["act", MARKUP], ["unknown", "Quiet"]]


def test_without_a_column_of_assets_no_row_stands_as_the_latest(judge):
    blocks = blocks_of(judge("date,h2,c2h2\n2023-01-15,800,330\n2024-01-15,5,0\n"))
    assert "Latest condition" not in blocks
    assert [row[2] for row in blocks["Samples by urgency"][-1].rows] == ["act", "normal?"]


def test_what_can_change_a_verdict_comes_first(judge):
    (heading, (warning,)), *_ = blocks_of(judge("h2,ch4,c2h6,c2h4,Acet.\n9,3,1,2,45\n")).items()
    assert (heading, '"Acet."' in warning) == ("Read this first", True)


def test_a_trend_runs_forward_in_time_and_needs_dates(judge):
    (trend,) = blocks_of(judge(HISTORY))["Trends"]
    assert trend["data"][0]["y"] == [6, 800]
    assert "Trends" not in blocks_of(judge("h2\n1\n2\n"))


def test_a_table_with_no_diagnosis_still_has_a_report(judge):
    assert list(blocks_of(judge("date,h2\n2024-01-15,-\n")))[-2:] == [
        "Rows without a diagnosis",
        "How this was made",
    ]


def test_the_report_of_a_large_table_is_bounded_and_keeps_the_worst_row(judge):
    rows = [f"T{n % 900},{1_600_000_000 + 3600 * n},{5 + n % 7},2,1,1,0" for n in range(20_000)]
    rows[12_345] = "Worst,1600000000,800,130,20,220,330"
    blocks = blocks_of(judge("\n".join(["asset,time,h2,ch4,c2h6,c2h4,c2h2", *rows])))
    assert len(json.dumps(blocks)) < 400_000
    assert max(len(b.rows) for section in blocks.values() for b in section if isinstance(b, Grid)) == 200
    assert blocks["Samples by urgency"][-1].rows[0][1] == "Worst"


def test_in_a_browser_it_draws_offline_keeps_text_as_text_and_fits_the_paper(judge, tmp_path):
    write_report(tmp_path / "report.html", judge(HISTORY))
    with chromium() as browser:
        page = browser.new_page(offline=True, viewport={"width": 703, "height": 900})  # A4 within its margins
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)

        assert (faults, requests) == ([], [page.url])
        assert page.locator(".figure").count() == page.locator(".figure .svg-container").count() >= 4
        assert MARKUP in page.locator("td").all_text_contents()
        assert MARKUP in page.locator(".gtitle").all_text_contents()
        assert any(MARKUP in tick for tick in page.locator(".ytick").all_text_contents())
        assert page.locator("body b, .figure svg a").count() == 0
        buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(b => b.dataset.title).join()")
        assert "Zoom" in buttons
        assert not any(word in buttons.lower() for word in ("cloud", "share", "upload"))

        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 703
        assert page.pdf(format="A4").startswith(b"%PDF")
