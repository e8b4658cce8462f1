"""Writes the generated files into the folder that is named."""

import sys
from pathlib import Path

from sqlsplit.io.output import write_text
from sqlsplit.macros.package import generated_files

for name, text in generated_files().items():
    write_text(Path(sys.argv[1], name), text)
