#!/bin/bash
echo 0 >/logs/verifier/reward.txt
sha256sum --check --quiet /tests/originals.sha256 || exit 0

parts=(table summary report)
passed=0
for part in "${parts[@]}"; do
    # An exit status of 0 is not enough: the code under test could exit before the part ends.
    run="import sys; sys.path += ['/tests', '.']; import grade; grade.$part(); print('$part passed')"
    [[ $(timeout 10 python3 -IBS -c "$run") == *"$part passed" ]] && passed=$((passed + 1))
done
python3 -IS -c "print($passed / ${#parts[@]})" >/logs/verifier/reward.txt
