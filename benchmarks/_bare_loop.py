"""The yardstick: read a log and compute EASY's start times, with no allocation and no output.

It is plain Python on purpose, and must stay as it is, or figures stop being comparable.
"""

import gzip
import heapq
import sys


def read(path):
    nodes, jobs = 0, []
    with gzip.open(path, "rt") as file:
        for line in file:
            if line.startswith(";"):
                if "MaxProcs:" in line or ("MaxNodes:" in line and not nodes):
                    nodes = int(line.split(":")[1])
            elif row := [float(cell) for cell in line.split()]:
                size = int(row[7] if row[7] > 0 else row[4])
                limit = row[8] if row[8] > 0 else float("inf")
                if size > 0 and row[3] > 0:
                    jobs.append((row[1], size, limit, min(row[3], limit)))
    return nodes, jobs


def easy(nodes, jobs):
    starts = [None] * len(jobs)
    queue, running, free, arrived = [], [], nodes, 0

    def start(index):
        nonlocal free
        _, size, limit, run = jobs[index]
        starts[index] = now
        free -= size
        heapq.heappush(running, (now + run, now + limit, size))

    while arrived < len(jobs) or running:
        now = min(
            jobs[arrived][0] if arrived < len(jobs) else float("inf"),
            running[0][0] if running else float("inf"),
        )
        while running and running[0][0] <= now:
            free += heapq.heappop(running)[2]
        while arrived < len(jobs) and jobs[arrived][0] <= now:
            queue.append(arrived)
            arrived += 1
        while queue and jobs[queue[0]][1] <= free:
            start(queue.pop(0))
        if not queue:
            continue
        needed, available, shadow = jobs[queue[0]][1], free, now
        for end, size in sorted((end, size) for _, end, size in running):
            if available >= needed and end > shadow:
                break
            available, shadow = available + size, end
        extra = available - needed
        for index in queue[1:]:
            _, size, limit, _ = jobs[index]
            if size <= free and (now + limit <= shadow or size <= extra):
                if now + limit > shadow:
                    extra -= size
                queue.remove(index)
                start(index)
    return starts


if __name__ == "__main__":
    nodes, jobs = read(sys.argv[1])
    starts = easy(nodes, jobs)
    print(sum(start - job[0] for start, job in zip(starts, jobs, strict=True)) / len(jobs))
