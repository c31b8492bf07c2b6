"""Times a Hugging Face sentiment model for model_against_bert.py, in its own environment.

Reads a JSON list of texts from standard input, and writes one JSON object.
"""

import json
import sys
import time

from transformers import pipeline


def main() -> None:
    model_name, *batch_sizes = sys.argv[1:]
    texts = json.load(sys.stdin)
    # Sorted by length, which minimizes padding and so gives its best speed.
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    classify = pipeline("text-classification", model_name, device="cpu", top_k=None)
    classify(texts[:8], truncation=True)
    seconds = {}
    for batch_size in map(int, batch_sizes):
        start = time.perf_counter()
        outputs = classify([texts[i] for i in order], batch_size=batch_size, truncation=True)
        seconds[batch_size] = time.perf_counter() - start
    is_positive = [False] * len(texts)
    for index, output in zip(order, outputs, strict=True):
        # Its labels are "1 star" to "5 stars". Positive means that 4 and 5 outweigh 1 and 2.
        stars = {int(item["label"][0]): item["score"] for item in output}
        is_positive[index] = stars[4] + stars[5] > stars[1] + stars[2]
    print(json.dumps({"seconds": seconds, "is_positive": is_positive}))


if __name__ == "__main__":
    main()
