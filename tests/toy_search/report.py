import json

from workspaces import one_bin

from rarefind.stats.likelihood import Likelihood
from rarefind.stats.limits import cls_scan
from rarefind.stats.toys import Toys


def run(stage):
    results = {"datasets": stage.load("select")}
    if count := stage.settings.toys:
        toys = Toys(count, executor=stage.pool.executor)
        scan = cls_scan(Likelihood(one_bin(1, 3, 2)), [4.0], method="toys", toys=toys)
        results["cls"] = float(scan.observed[0])
    (stage.public / "results.json").write_text(json.dumps(results))
