#!/bin/bash
set -e
cp -r /solution/changed/. .
