"""The likely tier of a purpose under the EU AI Act, Regulation (EU) 2024/1689, and the duties that follow."""

import re
from typing import Literal

from tabwright.core.errors import UsageError, quoted, suggestion
from tabwright.core.result import Result

Tier = Literal["unacceptable", "high-risk", "limited", "minimal"]

DISCLAIMER = "This is guidance, not legal advice. Check the Official Journal for later amendments."
_LAW = (
    "Written on 31 December 2026, for Regulation (EU) 2024/1689 as amended by Regulation (EU) 2026/1744, "
    "the Digital Omnibus on AI."
)


class Duty(Result):
    provision: str
    duty: str
    evidence: str = ""
    """What the report contributes, if anything. It never meets a duty by itself."""


class IntendedUse(Result):
    purpose: str
    tier: Tier
    provision: str
    covers: str
    caveat: str
    duties: tuple[Duty, ...]
    timing: str = ""
    """From when the duties apply."""
    law: str = "Written for Regulation (EU) 2024/1689 as adopted in 2024, which has since been amended."
    """A saved run keeps the guidance of its own day, and says which that was."""


_UNLISTED = "Not in Article 5, Annex III or Article 50"
_ADDED_BANS = "Article 5(1)(ba) and (bb)"
# fmt: off
PURPOSES: dict[str, tuple[Tier, str, str]] = {
    "manipulation": ("unacceptable", "Article 5(1)(a) and (b)",
        "Distorting behaviour by deception or by exploiting a vulnerability, with significant harm."),
    "intimate-imagery": ("unacceptable", _ADDED_BANS,
        "Generating intimate material of a person without consent, or child sexual abuse material."),
    "social-scoring": ("unacceptable", "Article 5(1)(c)",
        "Scoring people by their social behaviour or traits, where that leads to worse treatment in an "
        "unrelated context, or to treatment that is unjustified or disproportionate."),
    "crime-prediction": ("unacceptable", "Article 5(1)(d)",
        "Predicting that a person will commit an offence, solely from profiling or personality traits."),
    "workplace-emotion": ("unacceptable", "Article 5(1)(f)",
        "Inferring emotions at work or in education, other than for medical or safety reasons."),
    "medical-device": ("high-risk", "Article 6(1) and Annex I",
        "A regulated product, or its safety component, that needs a third party's conformity assessment."),
    "biometrics": ("high-risk", "Annex III, point 1",
        "Remote identification, sorting by sensitive attributes, or recognising emotions. Some such uses "
        "are prohibited by Article 5(1)(e) to (h)."),
    "critical-infrastructure": ("high-risk", "Annex III, point 2",
        "A safety component in critical digital infrastructure, road traffic, water, gas, heat or power."),
    "education": ("high-risk", "Annex III, point 3",
        "Deciding admission or level, evaluating learning, or detecting cheating in tests."),
    "hiring": ("high-risk", "Annex III, point 4(a)",
        "Recruiting or selecting people: targeting job adverts, filtering applications, rating them."),
    "worker-management": ("high-risk", "Annex III, point 4(b)",
        "Deciding terms, promotion or dismissal, allocating tasks by personal traits, or rating workers."),
    "public-benefits": ("high-risk", "Annex III, point 5(a)",
        "Judging eligibility for essential public benefits and services, for a public authority."),
    "credit-scoring": ("high-risk", "Annex III, point 5(b)",
        "Evaluating the creditworthiness of natural persons. Detecting financial fraud is excepted."),
    "life-health-insurance": ("high-risk", "Annex III, point 5(c)",
        "Assessing risk and setting prices for natural persons in life and health insurance."),
    "emergency-triage": ("high-risk", "Annex III, point 5(d)",
        "Classifying emergency calls, dispatching first responders, or triaging emergency patients."),
    "law-enforcement": ("high-risk", "Annex III, point 6",
        "Assessing victims' or offenders' risk, weighing evidence, or profiling, for law enforcement."),
    "migration": ("high-risk", "Annex III, point 7",
        "Assessing a traveller's risk, or helping to examine asylum, visa or residence applications."),
    "justice": ("high-risk", "Annex III, point 8(a)",
        "Helping a judicial authority to interpret facts and the law, and to apply the law."),
    "elections": ("high-risk", "Annex III, point 8(b)",
        "Influencing the outcome of a vote, or how people vote. Campaign logistics are excepted."),
    "chatbot": ("limited", "Article 50(1)", "A system that interacts directly with people."),
    "fraud-detection": ("minimal", "The exception in Annex III, point 5(b)",
        "Detecting financial fraud, other than for law enforcement."),
    "spam-filter": ("minimal", _UNLISTED, "Sorting wanted from unwanted messages."),
    "recommendation": ("minimal", _UNLISTED, "Suggesting products or content."),
    "churn-prediction": ("minimal", _UNLISTED, "Predicting which customers will leave."),
    "demand-forecasting": ("minimal", _UNLISTED, "Predicting sales or demand."),
}
# fmt: on

_LITERACY = Duty("Article 4", "Support the AI literacy of the staff who operate and use the system.")
_ANNEX_CAVEAT = (
    "Under Article 6(3), a system that poses no significant risk, such as one that does a narrow procedural "
    "task, is not high-risk. One that profiles people always is."
)
_SAFETY_COMPONENTS = ("medical-device", "critical-infrastructure")
_SAFETY_CAVEAT = (
    "A system that only assists users, optimises performance or controls quality is not a safety component, "
    "unless its failure would endanger health and safety."
)
_CAVEATS: dict[Tier, str] = {
    "unacceptable": "No score or safeguard makes a prohibited practice lawful.",
    "high-risk": "The product's own legislation decides whether a third party's assessment is needed.",
    "limited": "If it also serves a purpose in Annex III, it is high-risk as well.",
    "minimal": "Another use of the same model may have another tier, and data protection law still applies.",
}


def intended_use(purpose: str, *, compares_groups: bool = False) -> IntendedUse:
    """
    >>> use = intended_use("Credit scoring")
    >>> use.tier, use.provision
    ('high-risk', 'Annex III, point 5(b)')
    """
    key = re.sub(r"[\s_]+", "-", purpose.strip().lower())
    if key not in PURPOSES:
        hint = suggestion(key, PURPOSES)
        raise UsageError(
            f"--use knows no purpose {purpose!r}, and no tier is guessed. "
            f"{hint + ' ' if hint.endswith('?') else ''}Leave it out, or choose from "
            f"{quoted(PURPOSES, most=99)}."
        )
    tier, provision, covers = PURPOSES[key]
    duties = {
        "unacceptable": [Duty(provision, "Do not place it on the market, put it into service or use it.")],
        "high-risk": [*_high_risk_duties(provision, compares_groups), _LITERACY],
        "limited": [Duty(provision, "Tell people that they are dealing with an AI system."), _LITERACY],
        "minimal": [_LITERACY],
    }[tier]
    caveat = _ANNEX_CAVEAT if provision.startswith("Annex III") else _CAVEATS[tier]
    if key in _SAFETY_COMPONENTS:
        caveat += f" {_SAFETY_CAVEAT}"
    return IntendedUse(key, tier, provision, covers, caveat, tuple(duties), _timing(tier, provision), _LAW)


def _timing(tier: Tier, provision: str) -> str:
    """From Article 113, as amended."""
    literacy = "Article 4 has applied since 2 February 2025."
    if tier == "unacceptable":
        return (
            f"The ban has applied since 2 {'December 2026' if provision == _ADDED_BANS else 'February 2025'}."
        )
    if tier == "high-risk":
        start = "2 December 2027" if provision.startswith("Annex III") else "2 August 2028"
        return f"The high-risk duties apply from {start}. {literacy}"
    return f"Article 50 has applied since 2 August 2026. {literacy}" if tier == "limited" else literacy


def _high_risk_duties(provision: str, compares_groups: bool) -> list[Duty]:
    bias = "Rates by group, and stand-ins." if compares_groups else "Bias is not examined: pass --sensitive."
    duties = [
        Duty("Article 9", "Run a risk management system, with testing.", "Test scores and weak segments."),
        Duty(
            "Article 10",
            "Govern the data: its origin, preparation, gaps and possible biases. Article 4a says when "
            "special categories of personal data may be used to find and correct bias.",
            f"The data's profile, and each step of its preparation. {bias}",
        ),
        Duty(
            "Article 11",
            "Draw up technical documentation. Smaller firms may use a simplified form.",
            "The design, the choices and the provenance.",
        ),
        Duty("Article 12", "Log events automatically while the system runs."),
        Duty(
            "Article 13", "Give deployers instructions for use.", "The accuracy, the inputs and the limits."
        ),
        Duty(
            "Article 14", "Design for human oversight.", "What the model relies on, to help read its output."
        ),
        Duty(
            "Article 15",
            "Achieve accuracy, robustness and cybersecurity.",
            "Accuracy, with intervals. Nothing on robustness to attack or on cybersecurity.",
        ),
        Duty("Article 16", "As provider: manage quality, assess and declare conformity, mark and register."),
        Duty("Article 26", "As deployer: assign oversight, monitor, keep logs and inform those affected."),
    ]
    if provision.startswith("Annex III") and not provision.endswith("point 2"):
        who = "deployer" if provision.endswith(("5(b)", "5(c)")) else "a public body or public service"
        evidence = "Rates by group." if compares_groups else ""
        duties.append(
            Duty("Article 27", f"As {who}: first assess the impact on fundamental rights.", evidence)
        )
    return duties
