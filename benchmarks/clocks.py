"""Processor time that includes a job's worker processes, once they have ended."""

import os


def cpu_seconds():
    return sum(os.times()[:4])
