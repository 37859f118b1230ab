"""python -m tuner.report JOB_FOLDER: writes the report from the job's record."""

import sys
from pathlib import Path

from tuner.data import Dataset
from tuner.report.page import write_report
from tuner.store.folder import JobFolder

if __name__ == "__main__":
    folder = JobFolder(Path(sys.argv[1]))
    write_report(folder, folder.state(), Dataset.load(folder.data))
