"""Where the single file starts. Called as `python`, it serves the document parsers and the engine's probe."""

import os
import sys
from pathlib import Path

from frozen_python import PROGRAMS, interpret, leave_no_trace

leave_no_trace()
sys.executable = str(PROGRAMS / "python")
if Path(sys.argv[0]).name == "python":
    interpret(sys.argv[1:])
else:
    from apodex_cli.cli.main import main

    # A kit's git and bwrap come last, so that the system's take over once they are installed.
    if (lent := PROGRAMS.parents[2] / "programs/bin").is_dir():
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(lent)])
    main()
