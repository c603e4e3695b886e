#!/bin/bash
set -e
for file in logs/*; do
    count=0
    while read -r _ level _; do
        [[ $level == ERROR ]] && count=$((count + 1))
    done <"$file"
    echo "${file#logs/} $count"
done >errors.txt
