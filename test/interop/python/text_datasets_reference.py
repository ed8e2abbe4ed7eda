"""Writes tables of text as Python's libraries do. Usage: text_datasets_reference.py FOLDER.

Prints JSON: for each file's name, the rows that it holds.
"""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd  # type: ignore[import-untyped]
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

TEXTS = ["007", 'Say "hi", then;\nstop', "naïve 日本語 🙂", " padded\t", "=1+1", "back\\slash", "NA"]
FLAT = [{"question": f"{TEXTS[i % 7]} {i}", "answer": TEXTS[i * 3 % 7]} for i in range(300)]
NESTED = [
    {
        "id": i * 10**12 - 5,
        "score": None if i % 5 == 0 else i / 4,
        "ok": i % 2 == 0,
        "numbers": None if i == 7 else list(range(i % 3)),
        "messages": [{"role": "user", "content": text, "name": None if i % 2 else "a"} for text in TEXTS[: i % 4]],
    }
    for i in range(300)
]


def write_all(folder: Path) -> dict[str, Any]:
    expected: dict[str, Any] = {}

    def path(name: str, rows: object) -> Path:
        expected[name] = rows
        return folder / name

    table = pa.Table.from_pylist(NESTED)
    for codec in ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]:
        pq.write_table(table, path(f"{codec}.parquet", NESTED), compression=codec, row_group_size=128)
    pq.write_table(table, path("v2.parquet", NESTED), compression="zstd", data_page_version="2.0", use_dictionary=False)
    # The options of Hugging Face's Dataset.to_parquet.
    pq.write_table(table, path("hub.parquet", NESTED), use_content_defined_chunking=True, write_page_index=True)
    pq.write_table(pa.table({"id": [2**63 - 1]}), path("large.parquet", [{"id": str(2**63 - 1)}]))

    frame = pd.DataFrame(FLAT)
    frame.astype({"answer": "category"}).to_parquet(path("pandas.parquet", FLAT))
    for orient in ["columns", "records", "index", "split", "table"]:
        frame.to_json(path(f"{orient}.json", FLAT), orient=orient, index=False if orient == "table" else None)
    frame.to_json(path("lines.jsonl.gz", FLAT), orient="records", lines=True)
    frame.to_csv(path("indexed.csv", [{"column1": str(i), **row} for i, row in enumerate(FLAT)]))
    frame.to_csv(path("european.csv", FLAT), index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    frame.to_csv(path("unicode.tsv", FLAT), index=False, sep="\t", encoding="utf-16")
    frame.to_csv(path("quoted.csv", FLAT), index=False, quoting=csv.QUOTE_ALL)
    return expected


if __name__ == "__main__":
    print(json.dumps(write_all(Path(sys.argv[1]))))
