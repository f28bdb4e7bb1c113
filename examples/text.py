"""Sets of customers' questions to a bank, compared by their sentence embeddings.

python examples/text.py DATA_FOLDER

The folder holds banking77_train.csv and banking77_test.csv, with the columns `text` and `category`. They are
Banking77, by I. Casanueva, T. Temčinas, D. Gerz, M. Henderson and I. Vulić of PolyAI (2020, CC BY 4.0):
train.csv and test.csv in banking_data of github.com/PolyAI-LDN/task-specific-datasets. The model,
sentence-transformers/all-MiniLM-L6-v2, is downloaded from the Hugging Face hub.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

import flashmmd

INTENTS = ("card_arrival", "card_delivery_estimate")


def read_questions(path: Path, rng: np.random.Generator) -> list[dict[str, str]]:
    """In random order, as the files are sorted by intent."""
    with path.open(encoding="utf-8", newline="") as file:
        questions = list(csv.DictReader(file))
    return [questions[at] for at in rng.permutation(len(questions))]


def texts(questions: list[dict[str, str]], rows: int, intent: str | None = None) -> list[str]:
    return [question["text"] for question in questions if intent in (None, question["category"])][:rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with the two files")
    parser.add_argument("--rows", type=int, default=500, help="the most questions in each sample")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rng, rows = np.random.default_rng(options.seed), options.rows
    train, test = (read_questions(options.data / f"banking77_{part}.csv", rng) for part in ("train", "test"))
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")

    samples = [texts(train, rows, intent) for intent in INTENTS]
    result = flashmmd.compare(*samples, features=model, names=INTENTS, rng=options.seed)
    report("two intents", result)
    for intent, sample, typical in zip(INTENTS, samples, result.typical_rows, strict=True):
        for row in typical[:2]:
            print(f"  typical of {intent}: {sample[row].strip()}")

    for title, other in (("train v test", test), ("random split", train[len(train) // 2 :])):
        x, y = texts(train[: len(train) // 2], rows), texts(other, rows)
        report(title, flashmmd.mmd_fuse(x, y, features=model, rng=options.seed))


def report(title: str, result: flashmmd.TestResult) -> None:
    print(f"{title:13} {result.sample_sizes[0]} v {result.sample_sizes[1]} rows   p = {result.pvalue:.4f}")


if __name__ == "__main__":
    main()
