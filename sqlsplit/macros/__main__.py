"""Writes the generated files into the folder that is named."""

import sys
from pathlib import Path

from sqlsplit.macros.package import generated_files
from sqlsplit.output import write_text

for name, text in generated_files().items():
    write_text(Path(sys.argv[1], name), text)
