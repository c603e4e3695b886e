#!/usr/bin/env bash
# Makes the Python in the given folder the jail's analysis-python.
set -euo pipefail
folder=$1

mkdir -p "$folder/jail/bin" "$folder/jail/fonts"
# Listing the fonts is slow and prints a warning. The user's own are not in the jail, so they stay out.
env -i PATH=/usr/bin:/bin HOME="$folder/jail/fonts" MPLCONFIGDIR="$folder/jail/fonts" \
  "$folder/bin/python" -I -c 'import logging; logging.disable(); import matplotlib.font_manager'
cat >"$folder/jail/bin/analysis-python" <<END
#!/bin/bash
folder=$(printf %q "$folder")
export MPLBACKEND=Agg MPLCONFIGDIR=\${TMPDIR:-/tmp}/.matplotlib
mkdir -p "\$MPLCONFIGDIR" && cp "\$folder"/jail/fonts/*.json "\$MPLCONFIGDIR"
exec "\$folder/bin/python" -E -s -B -u "\$@"
END
chmod +x "$folder/jail/bin/analysis-python"
printf 'PATH=$PATH:%q\nunset BASH_ENV\n' "$folder/jail/bin" >"$folder/jail/startup.bash"
