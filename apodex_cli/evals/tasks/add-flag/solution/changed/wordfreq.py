import argparse
import re
from collections import Counter
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description="Show the most common words of a file.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--top", type=int, default=10, help="how many words to show")
    parser.add_argument("--min-length", type=int, default=1, help="skip words shorter than this")
    args = parser.parse_args()
    words = re.findall(r"[a-z]+", args.file.read_text().lower())
    words = [word for word in words if len(word) >= args.min_length]
    for word, count in Counter(words).most_common(args.top):
        print(word, count)


if __name__ == "__main__":
    main()
