"""python -m tuner.tracking.wrap MODEL OUT [CODE] writes a saved model as a whole export.

CODE is the folder of an earlier export that holds the modules of its custom families.
"""

import sys
from pathlib import Path

from tuner.export.format import read_model
from tuner.tracking.flavor import save_model

if __name__ == "__main__":
    sys.path[:0] = sys.argv[3:]  # its copy of tuner is not used, as ours is already imported
    save_model(read_model(Path(sys.argv[1])), Path(sys.argv[2]))
