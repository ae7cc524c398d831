"""`python -m reference FOLDER` writes the pages there."""

import sys
from pathlib import Path

from reference import PAGES, render
from reference.markdown import UndescribedError

[folder] = sys.argv[1:]
try:
    for page in PAGES:
        Path(folder, page).write_text(render(page), encoding="utf-8")
except UndescribedError as error:
    sys.exit(str(error))
