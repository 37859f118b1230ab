"""The Jinja environment of the report, which the service's pages extend."""

from functools import cache
from pathlib import Path

import jinja2

from tuner.evaluation.metrics import band
from tuner.report import wording
from tuner.report.chart import SIDE
from tuner.report.importance import FEWEST_TRIALS
from tuner.report.outlook import MOST_STEPS

TEMPLATES = Path(__file__).parent / "templates"


@cache
def environment(*more_templates: Path) -> jinja2.Environment:
    """Everything that a template prints is escaped."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*more_templates, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        optimized=False,
        auto_reload=False,
    )
    made.filters |= {
        "number": wording.number,
        "thousands": "{:,}".format,
        "percent": "{:.0%}".format,
        "share": "{:z,.1%}".format,
        "time": wording.short_time,
        "setting": wording.setting,
        "spaced": lambda name: name.replace("_", " "),
        "upper_first": lambda text: text[:1].upper() + text[1:],
    }
    made.globals |= {
        "band_name": wording.band_name,
        "counted": wording.counted,
        "duration": wording.duration,
        "nominal": lambda levels: levels[band(levels)[1]] - levels[band(levels)[0]],
        "METRICS": wording.METRICS,
        "MODELS": wording.MODELS,
        "FEWEST_TRIALS": FEWEST_TRIALS,
        "MOST_STEPS": MOST_STEPS,
        "SIDE": SIDE,
    }
    return made
