"""Random numbers. Each thing has its own stream, so that both games can draw it alike."""

import random


class Stream(random.Random):
    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.randrange(low, high) for _ in range(count)]


def stream(*key: object) -> Stream:
    return Stream("/".join(map(str, key)))
