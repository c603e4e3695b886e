"""Questions and claims about files that Debian ships: bzip2-doc, libtasn1-doc and distro-info-data.

Usage: python benchmarks/real_documents.py --apodex PATH -- --model NAME

It asks the questions, and review_rates.py takes the claims. Both are model-written.
"""

import argparse
import gzip
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The file, the question, what the answer has to match, and the pages that say so.
QUESTIONS = [
    ("bzip2", "Which algorithms does it compress with?", r"Burrows.*Huffman", {6}),
    ("bzip2", "how do I make it overwrite files that already exist?", r"-f\b|--force", {6, 7}),
    ("bzip2", "What does exit code 2 mean?", r"corrupt", {7}),
    ("bzip2", "How much does random data grow?", r"0\.5 ?%", {7}),
    ("bzip2", "Wie viele Bits hat die Prüfsumme?", r"\b32\b", {7}),
    ("bzip2", "What is the default block size?", r"900", {8, 9}),
    ("bzip2", "How much memory does compressing with -5 take?", r"4,?400", {9}),
    ("bzip2", "¿Cuántos bits tiene el patrón que delimita los bloques?", r"\b48\b", {9}),
    ("bzip2", "Which header do I include to use the library?", r"bzlib\.h", {12}),
    ("bzip2", "When was version 0.1 released?", r"1997", {34}),
    ("bzip2", "which tool rescues data from a damaged archive?", r"bzip2recover", {5, 7, 9, 10}),
    ("libtasn1", "Under which licence is the library?", r"Lesser|LGPL", {4}),
    ("libtasn1", "How do comments begin in the definitions?", r"--", {5}),
    ("libtasn1", "Which type does this version not handle?", r"REAL", {6, 7}),
    ("libtasn1", "How do I refer to the last element of a SET OF?", r"\?LAST", {6}),
    ("libtasn1", "Wie heißt die Header-Datei der Bibliothek?", r"libtasn1\.h", {7}),
    ("libtasn1", "Where should bugs be reported?", r"help-libtasn1@gnu\.org", {8, 9, 10}),
    ("libtasn1", "Which option of asn1Decoding runs a benchmark?", r"-b\b|--benchmark", {10}),
    ("libtasn1", "Which C standard does it need?", r"C89", {4}),
    ("libtasn1", "Since which version can ider and ider_len be omitted?", r"3\.7", {24}),
]
# Each is a sentence with a gap, what makes it true, and what makes it false.
CLAIMS = [
    ("The bzip2 manual has {} pages.", "38", "83"),
    ("libtasn1.pdf has {} pages.", "36", "46"),
    ("bzip2 checks files with {}-bit CRCs.", "32", "64"),
    ("Random data is coded at about {} bits per byte.", "8.05", "8.50"),
    ("Zufallsdaten wachsen bei bzip2 um etwa {} %.", "0,5", "2,5"),
    ("A return value of {} means a corrupt compressed file.", "2", "1"),
    ("The 14 files of the Calgary corpus total {} bytes.", "3,141,622", "3,114,622"),
    ("Compressing with the flag -9 allocates around {}k of memory.", "7600", "6700"),
    ("Los bloques se delimitan con un patrón de {} bits.", "48", "84"),
    ("bzip2-0.1 was released in August {}.", "1997", "1996"),
    ("By default, bzip2 {} existing files.", "does not overwrite", "overwrites"),
    ("The low-level part of the bzip2 library has {} global variables.", "no", "many"),
    ("The author {} GNU autoconf to configure bzip2.", "decided against", "chose"),
    ("bzip2 compresses with the {} algorithm and Huffman coding.", "Burrows-Wheeler", "LZ77"),
    ("Libtasn1 is under the Lesser General Public License, version {} or later.", "2.1", "2.7"),
    ("The ASN.1 parser is case {}.", "sensitive", "insensitive"),
    ("Libtasn1 {} the REAL type.", "does not handle", "handles"),
    ("C-style comments are {} in ASN.1 definitions.", "not supported", "supported"),
    ("Since libtasn1 {} the ider parameter can be omitted.", "3.7", "4.7"),
    ("ASN.1 is specified by the X.{} recommendation.", "680", "860"),
    ("Debian {} has the codename Woody.", "3.0", "4.0"),
    ("Etch was released in {}.", "2007", "2009"),
    ("Lenny erschien am {}.", "2009-02-14", "2009-04-12"),
    ("Jessie is version {}.", "8", "9"),
    ("Squeeze reached its end of life on {}.", "2014-05-31", "2015-04-26"),
    ("La versión 10 se llama {}.", "Buster", "Stretch"),
    ("Buzz was created in {}.", "1993", "1939"),
    ("Potato was released on {}.", "2000-08-15", "2000-08-25"),
    ("The codename of version 12 is {}.", "Bookworm", "Bullseye"),
    ("Wheezy was released in {}.", "2013", "2012"),
]


def files():
    return {
        "bzip2.pdf": gzip.decompress(Path("/usr/share/doc/bzip2/manual.pdf.gz").read_bytes()),
        "libtasn1.pdf": Path("/usr/share/doc/libtasn1-doc/libtasn1.pdf").read_bytes(),
        "debian.csv": Path("/usr/share/distro-info/debian.csv").read_bytes(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apodex", default="apodex")
    split = [*sys.argv, "--"].index("--")
    command = [parser.parse_args(sys.argv[1:split]).apodex, "-p", *sys.argv[split + 1 :]]
    right, times = 0, []
    for name, question, fact, pages in QUESTIONS:
        with tempfile.TemporaryDirectory() as folder:
            (project := Path(folder, "project")).mkdir()
            (file := Path(folder, f"{name}.pdf")).write_bytes(files()[file.name])
            started, line = time.monotonic(), [*command, "--input", file, question]
            done = subprocess.run(line, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        times.append(time.monotonic() - started)
        answer, _, source = done.stdout.partition("\nSource:")
        cited = {int(page) for page in re.findall(r"page (\d+)", source)}
        right += (is_right := bool(re.search(fact, answer, re.S) and cited & pages and not done.returncode))
        print("right" if is_right else "wrong", question, repr(done.stdout[:300]), flush=True)
    print(f"{right} of {len(QUESTIONS)} right with the right page, median {statistics.median(times):.0f} s")


if __name__ == "__main__":
    main()
