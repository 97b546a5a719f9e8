"""`make soak`: the tests' load, round after round, to see that memory levels off."""

import asyncio
import gc
import sys
import time

from otel_reasoning import LocalMemory
from tests.support.soak import Soak, provider

ROUNDS = 10
ALLOWED_GROWTH = 0.01


def settled_blocks():
    """The provider is in this process too, and takes a moment to let go of its connections."""
    samples = []
    for _ in range(3):
        time.sleep(0.5)
        gc.collect()
        samples.append(sys.getallocatedblocks())
    return min(samples)


def main():
    with provider() as url:
        # Big enough for the conversations in flight, and full after the first rounds.
        soak, blocks = Soak(url, memory=LocalMemory(max_bytes=2_000_000)), []
        for number in range(1, ROUNDS + 1):
            soak.with_threads(conversations=210, threads=16)
            asyncio.run(soak.with_tasks(conversations=500))
            if faults := soak.faults():
                sys.exit(f"Round {number}: {faults[:5]}")
            blocks.append(settled_blocks())
            print(f"Round {number}: {blocks[-1]:,} blocks allocated", flush=True)
    growth = min(blocks[-2:]) / min(blocks[ROUNDS // 2 - 2 : ROUNDS // 2]) - 1
    print(f"Growth over the second half: {growth:.2%}")
    if growth > ALLOWED_GROWTH:
        sys.exit("Memory does not level off.")


if __name__ == "__main__":
    main()
