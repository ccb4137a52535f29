"""Write deliveries.csv: made-up parcels, whose lateness depends on columns that act together."""

import csv
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

SLOW_ROUTES = {("road", "islands"), ("air", "city")}
HEAVY_KILOS = 10


def main() -> None:
    random = Random(0)
    with open(Path(__file__).with_name("deliveries.csv"), "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["ordered", "carrier", "region", "kilos", "arrived"])
        for _ in range(1000):
            ordered = datetime(2024, 1, 1) + timedelta(random.randrange(366))
            carrier, region = random.choice(["road", "air"]), random.choice(["city", "islands"])
            kilos = random.randint(1, 12)
            is_late = (
                (carrier, region) in SLOW_ROUTES
                or (carrier == "air" and kilos >= HEAVY_KILOS)
                or (carrier == "road" and ordered.weekday() >= 5)
            )
            is_late ^= random.random() < 0.05
            writer.writerow([ordered.date(), carrier, region, kilos, "late" if is_late else "on time"])


if __name__ == "__main__":
    main()
