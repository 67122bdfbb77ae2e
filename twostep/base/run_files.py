"""The names of the files in a `detect` run's folder."""

RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
COCO_FILE = "results.coco.json"
CSV_FILE = "results.csv"
SUMMARY_FILE = "summary.json"
