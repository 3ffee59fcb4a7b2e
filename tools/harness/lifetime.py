"""What a `with` statement does to something that runs."""

from abc import ABC, abstractmethod
from typing import Self


class Startable(ABC):
    """`with` starts it, and closes it at the end or if the start fails."""

    @abstractmethod
    def start(self) -> object: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
