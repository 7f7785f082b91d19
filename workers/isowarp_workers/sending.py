"""The sending task."""

import time

from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.network.calling import PassingError
from isowarp_platform.network.transmitting import transmit

PAUSES_S = (2.0, 8.0)
"""Between tries. They are short because they hold one of the worker's few lanes; a failed job can be retried."""


def send_result(attempt: Attempt) -> None:
    for pause_s in PAUSES_S:
        try:
            transmit(attempt)
            break
        except PassingError as error:
            attempt.report(0, f"{error} Trying again.")
            time.sleep(pause_s)
    else:
        transmit(attempt)
    attempt.succeed()
