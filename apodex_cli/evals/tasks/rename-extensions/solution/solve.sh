#!/bin/bash
set -e
shopt -s globstar
for file in notes/**/*.txt; do
    mv "$file" "${file%.txt}.md"
done
