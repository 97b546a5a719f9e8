"""Part of `make soak`: the tests' 500 streams through the proxy, round after round, to see that memory levels off."""

import sys

from tests.proxy.soak import soak
from tests.support.rig import Rig

STREAMS, ROUNDS = 500, 10
ALLOWED_BLOCKS_A_CALL = 1


def main():
    blocks = soak(Rig(), [STREAMS] * ROUNDS)
    for number, count in enumerate(blocks, 1):
        print(f"Proxy, round {number}: {count:,} blocks allocated")
    later = blocks[ROUNDS // 2 - 1 :]
    growth = (later[-1] - later[0]) / (STREAMS * (len(later) - 1))
    print(f"Growth over the second half: {growth:.2f} blocks a call")
    if growth > ALLOWED_BLOCKS_A_CALL:
        sys.exit("The proxy's memory does not level off.")


if __name__ == "__main__":
    main()
