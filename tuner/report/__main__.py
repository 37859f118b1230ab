"""python -m tuner.report JOB_FOLDER: writes the report from the job's record."""

import sys
from pathlib import Path

from tuner.data import Dataset
from tuner.evaluation.layout import MOST_IN_OUTLOOK
from tuner.export.format import load
from tuner.export.pretrained import use_kept
from tuner.report.outlook import Outlook, awaits_model, largest_first
from tuner.report.page import write_report
from tuner.store.folder import JobFolder

if __name__ == "__main__":
    folder = JobFolder(Path(sys.argv[1]))
    state, dataset, outlook = folder.state(), Dataset.load(folder.data), None
    if awaits_model(folder, state, dataset):
        use_kept(folder.model(), folder.workspace.path)
        outlook = Outlook.of(
            load(folder.model()), dataset, largest_first(dataset)[:MOST_IN_OUTLOOK]
        )
    write_report(folder, state, dataset, outlook)
