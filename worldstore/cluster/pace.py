"""How much a lane's next delivery takes, and how long it waits for company. Neither changes what is delivered."""

from worldstore.engine.regions.post import MAX_LETTERS

MIN_LETTERS = 8
REST_FACTOR = 4
MAX_REST_SECONDS = 0.025


class Pace:
    def __init__(self) -> None:
        self.letters = MAX_LETTERS
        self.rest_seconds = 0.0
        """For a lane that is busy. A delivery costs as much as dozens of the letters in it."""

    def note(self, sent: int, taken: int, seconds: float) -> None:
        """Of a delivery that was answered."""
        room = 1 - sent / self.letters if taken >= sent else 0
        self.rest_seconds = room * min(REST_FACTOR * seconds, MAX_REST_SECONDS)
        if taken < sent:  # The rest was packed in vain.
            self.letters = min(max(taken + taken // 4, MIN_LETTERS), MAX_LETTERS)
        elif sent == self.letters:
            self.letters = min(sent + sent // 2, MAX_LETTERS)
