from dataclasses import replace

import pytest

import tabwright as tw
from tabwright.analysis.ai_act import IntendedUse, intended_use
from tabwright.report.page import render
from tests.simulated import QUICK, churn


@pytest.mark.parametrize(
    ("purpose", "start"),
    [
        ("hiring", "2 December 2027"),
        ("critical-infrastructure", "2 December 2027"),
        ("medical-device", "2 August 2028"),
        ("chatbot", "2 August 2026"),
        ("social-scoring", "2 February 2025"),
        ("intimate-imagery", "2 December 2026"),
        ("spam-filter", "2 February 2025"),
    ],
)
def test_each_tier_has_its_date(purpose, start):
    assert start in intended_use(purpose).timing.partition(".")[0]


def test_the_report_dates_its_guidance_and_older_guidance_is_not_passed_off_as_new():
    summary = tw.train(churn(200), "churned", use="hiring", **QUICK).summary
    assert all(words in render(summary) for words in ("2 December 2027", "2026/1744", "31 December 2026"))
    older = render(replace(summary, use=IntendedUse("hiring", "high-risk", "Annex III", "", "", ())))
    assert "as adopted in 2024" in older and "2026/1744" not in older
