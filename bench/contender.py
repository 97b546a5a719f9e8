"""One contender in its own process: reads a workload's name on each line, and prints the CPU seconds of one run."""

import gc
import logging
import sys
import time

from otel_reasoning import wrap
from tests.peers.scenario import PEERS, instrument

from .work import WORKLOADS, providers


def main(name):
    # OpenLLMetry and OpenInference log a line for each attribute that does not fit on their span.
    logging.disable(logging.WARNING)
    telemetry, prepared = providers(), {}
    if name in PEERS:
        instrument(name, **telemetry)
    for workload in map(str.strip, sys.stdin):
        build, repeats = WORKLOADS[workload]
        if workload not in prepared:
            work = build()
            prepared[workload] = work, wrap(work.client(), **telemetry) if name == "otel_reasoning" else work.client()
            work.run(prepared[workload][1])
        work, client = prepared[workload]
        gc.collect()
        started = time.process_time()
        for _ in range(repeats):
            work.run(client)
        print((time.process_time() - started) / repeats, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
