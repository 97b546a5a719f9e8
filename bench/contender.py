"""One contender in its own process: reads a workload's name on each line, and prints the CPU seconds of one run."""

import gc
import logging
import sys
import time

from tests.peers.scenario import PEERS, instrument

from .work import WORKLOADS, providers

WARM_UP_CALLS = 2


def main(name):
    # OpenLLMetry and OpenInference log a line for each attribute that does not fit on their span.
    logging.disable(logging.WARNING)
    telemetry, prepared = providers(), {}
    if name in PEERS:
        instrument(name, **telemetry)
    for workload in map(str.strip, sys.stdin):
        build, _, repeats, is_long = WORKLOADS[workload]
        if workload not in prepared:
            work = build()
            client = work.wrapped_client(**telemetry) if name == "otel_reasoning" else work.client()
            prepared[workload] = work, client
            for _ in range(0 if is_long else WARM_UP_CALLS):
                work.run(client)
            gc.freeze()  # Or the collection before each sample would take longer than the sample.
        work, client = prepared[workload]
        gc.collect()
        started = time.process_time()
        for _ in range(repeats):
            work.run(client)
        print((time.process_time() - started) / repeats, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
