"""A pool of processes under each of multiprocessing's start methods."""

import multiprocessing


def sum_of_squares(limit: int) -> int:
    return sum(number * number for number in range(limit))


def main() -> None:
    for method in ("fork", "spawn", "forkserver"):
        pool = multiprocessing.get_context(method).Pool(3)
        print(method, pool.map(sum_of_squares, range(0, 100_000, 10_000)), flush=True)
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
